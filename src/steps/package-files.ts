// Finds this package's files, and makes up for what an application's bundle lacks. The entry points import this first.
import { createRequire } from 'node:module';
import { fileURLToPath, pathToFileURL } from 'node:url';

function locateThisCode(): string {
  // A CommonJS bundle has no `import.meta.url`. Inside a `try`, esbuild does not warn of that.
  try {
    return new URL(import.meta.url).href;
  } catch {
    return pathToFileURL(__filename).href;
  }
}

/** The URL of this module, or of the application's bundle. Other packages are resolved from here. */
export const CODE_URL = locateThisCode();

export const IS_BUNDLED = !/\/steps\/package-files\.[jt]s$/.test(CODE_URL);

/** The path of a file or folder of the package. It has no meaning in an application's bundle. */
export const packageFile = (path: string): string => fileURLToPath(new URL(`../../${path}`, CODE_URL));

/** The path of one of the package's built files. Temporal's bundler loads only JavaScript, and by its path. */
export const builtFile = (path: string): string => packageFile(`dist/${path}`);

// Some dependencies are CommonJS, and require Node's modules. In an ESM bundle, esbuild replaces `require` with a
// function that throws unless there is a global `require`. Outside such a bundle, nothing is changed.
if (IS_BUNDLED && typeof require === 'function') {
  try {
    // eslint-disable-next-line @typescript-eslint/no-require-imports -- tests the bundler's `require`
    require('node:url');
  } catch {
    globalThis.require = createRequire(CODE_URL);
  }
}
