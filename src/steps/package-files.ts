// Where this package is on disk. An application that bundles it has its code, but none of its files.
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
