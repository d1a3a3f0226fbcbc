import { packageFile } from '../steps/package-files.ts';

/** The path of one of the package's built files. Threads and Temporal's bundler load only JavaScript, and by its path. */
export const builtFile = (path: string): string => packageFile(`dist/${path}`);
