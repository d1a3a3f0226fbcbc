import { fileURLToPath } from 'node:url';

/** The path of one of the package's built files. The SDK and its bundler load them by themselves, and only as JavaScript. */
export const builtFile = (path: string): string => fileURLToPath(new URL(`../../../dist/${path}`, import.meta.url));
