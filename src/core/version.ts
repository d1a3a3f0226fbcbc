/** The package's version, for code that cannot read files. A test holds it to package.json. */
export const VERSION = '0.1.0';
