import type { Json } from '../core/json.ts';
import { toPayload } from '../core/payload.ts';

/** Refuses what JSON would turn into `{}` without a word, and names the cure. */
function refuseLoss(object: object, what: string): void {
  if (object instanceof Promise) {
    object.catch(() => {});
    throw new TypeError(`${what} holds a promise: await it`);
  }
  if (object instanceof Map || object instanceof Set)
    throw new TypeError(`${what} holds a Map or a Set: pass an object or an array`);
}

/** A copy of a value that the workflow's code hands over. A forgotten `await` is a bug, and not an empty object. */
export const fromWorkflow = (value: unknown, what: string): Json => toPayload(value, what, refuseLoss);
