import type { Json } from '../core/json.ts';
import { toPayload } from '../core/payload.ts';

/** What JSON would turn into `{}` without a word, and the cure. */
function lossIn(value: unknown): string | undefined {
  if (typeof value !== 'object' || value === null || 'toJSON' in value) return undefined;
  if (value instanceof Promise) {
    value.catch(() => {});
    return 'a promise: await it';
  }
  if (value instanceof Map || value instanceof Set) return 'a Map or a Set: pass an object or an array';
  for (const member of Object.values(value)) {
    const loss = lossIn(member);
    if (loss) return loss;
  }
  return undefined;
}

/** A copy of a value that the workflow's code hands over. A forgotten `await` is a bug, and not an empty object. */
export function fromWorkflow(value: unknown, what: string): Json {
  // First, since it refuses what is circular or too large to search.
  const payload = toPayload(value, what);
  const loss = lossIn(value);
  if (loss) throw new TypeError(`${what} holds ${loss}`);
  return payload;
}
