import type { Json } from '../core/json.ts';
import { toPayload } from '../core/payload.ts';

/** What JSON would turn into `{}` without a word, and the cure. */
function lossIn(object: object): string | undefined {
  if (object instanceof Promise) {
    object.catch(() => {});
    return 'a promise: await it';
  }
  return object instanceof Map || object instanceof Set ? 'a Map or a Set: pass an object or an array' : undefined;
}

/** A copy of a value that the workflow's code hands over. A forgotten `await` is a bug, and not an empty object. */
export function fromWorkflow(value: unknown, what: string): Json {
  let loss: string | undefined;
  // Every promise is visited, so that none is left to end the process as an unhandled rejection.
  const payload = toPayload(value, what, (object) => (loss = lossIn(object) ?? loss));
  if (loss) throw new TypeError(`${what} holds ${loss}`);
  return payload;
}
