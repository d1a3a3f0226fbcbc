import { keepsDataExact } from '../core/exact-data.ts';
import type { Host } from '../core/host.ts';
import type { Json } from '../core/json.ts';
import { toPayload } from '../core/payload.ts';

const wasAlwaysRefused = (part: unknown) => part instanceof Promise || part instanceof Map || part instanceof Set;

/**
 * A JSON copy of a value from the workflow's code. A promise, as from a forgotten `await`, is a bug and does not become
 * an empty object. `host` is omitted for values that are not replayed.
 */
export function fromWorkflow(value: unknown, what: string, host?: Host): Json {
  let loss: string | undefined;
  const payload = toPayload(value, what, (message, part) => {
    if (!host || wasAlwaysRefused(part) || keepsDataExact(host)) loss ??= message;
    return loss && null;
  });
  if (loss) throw new TypeError(loss);
  return payload;
}
