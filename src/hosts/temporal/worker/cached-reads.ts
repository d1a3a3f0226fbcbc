import { writeFile } from 'node:fs/promises';
import { promisify } from 'node:util';
import type { Compiler } from 'webpack';

/**
 * A webpack plugin that keeps webpack's own file system, which caches what it reads. The SDK replaces it with a much
 * slower one, to serve its entry point from memory. The entry point's folder is temporary, so the file is written there.
 */
export const cachedReads = (entryPoint: string) => ({
  apply(compiler: Compiler): void {
    const own = compiler.inputFileSystem;
    compiler.hooks.beforeRun.tapPromise('unwind', async () => {
      const sdks = compiler.inputFileSystem!;
      await writeFile(entryPoint, (await promisify(sdks.readFile.bind(sdks))(entryPoint))!);
      compiler.inputFileSystem = own;
    });
  },
});
