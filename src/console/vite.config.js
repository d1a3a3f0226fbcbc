import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { defineConfig, normalizePath } from 'vite';

const root = normalizePath(fileURLToPath(new URL('.', import.meta.url)));

/** The server takes the console from one module, since an application's bundle has no files beside it. */
const asModule = {
  name: 'as-module',
  writeBundle({ dir }) {
    const files = readdirSync(dir, { recursive: true })
      .filter((name) => statSync(join(dir, name)).isFile())
      .map((name) => [normalizePath(name), readFileSync(join(dir, name), 'base64')]);
    writeFileSync(join(dir, 'files.js'), `export const files = ${JSON.stringify(Object.fromEntries(files))};\n`);
  },
};

export default defineConfig({
  // Relative addresses, so that the console can be served under any path.
  base: './',
  plugins: [asModule],
  build: {
    outDir: '../../dist/console',
    emptyOutDir: true,
    license: { fileName: 'licenses.txt' },
    // The console takes a few functions from the engine's modules, and must not get the rest with them.
    rolldownOptions: { treeshake: { moduleSideEffects: (id) => id.startsWith(root) } },
  },
});
