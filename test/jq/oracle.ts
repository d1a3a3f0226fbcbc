import { createRequire } from 'node:module';
import type { Json } from '../../src/core/json.ts';

interface Instance {
  raw(input: string, program: string, flags: string[]): string | Promise<string>;
}

/** The package's shared instance runs out of memory after some 300 calls, so its factory is used instead. */
const instantiate = createRequire(import.meta.url)('jq-wasm/dist/build/jq.js') as () => Promise<Instance>;
const CALLS_PER_INSTANCE = 100;

let instance: Instance | undefined;
let calls = 0;

/** What jq 1.7.1 prints for a program. */
export async function askJq(program: string, input: Json): Promise<string> {
  if (!instance || ++calls % CALLS_PER_INSTANCE === 0) instance = await instantiate();
  return instance.raw(JSON.stringify(input), program, ['-c']);
}
