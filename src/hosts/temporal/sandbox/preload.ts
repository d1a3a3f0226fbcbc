import '../../../workflow/index.ts';
import './entry.ts';
import './failure-converter.ts';

// A worker loads this once, for all its runs. Otherwise each would load the interpreter, and compile its file, anew.

declare const __webpack_modules__: Record<string, unknown>;
const { __webpack_module_cache__: loaded } = globalThis as unknown as Record<string, Record<string, unknown>>;

// The SDK then freezes all that these modules export, which zod's and ajv's caches do not survive. It passes over a
// module whose record is frozen already.
for (const id of Object.keys(__webpack_modules__))
  if (!id.includes('@temporalio') && !id.endsWith('/sandbox/preload.js')) Object.freeze(loaded![id]);
