import { fileURLToPath } from 'node:url';

/** The path of one of the package's built files. Threads and Temporal's bundler load only JavaScript, and by its path. */
export const builtFile = (path: string): string => fileURLToPath(new URL(`../../dist/${path}`, import.meta.url));
