// The checkout's harness, finding packages in this folder: install the peers here with `npm install`.
import { createRequire } from 'node:module';

export * from '../checkout/harness.js';

export const require = createRequire(import.meta.url);
export const versionOf = (name) => require(`./node_modules/${name}/package.json`).version;
