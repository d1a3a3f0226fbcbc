import type { Host } from './host.ts';
import type { Json } from './json.ts';
import { toPayload, unusablePayload } from './payload.ts';

const answers = new WeakMap<Host, boolean>();

/**
 * False while a run replays history from version 0.1, which rounded large numbers and silently changed values that JSON
 * cannot hold. The first call adds a marker to the history, so call this only when the answer matters.
 */
export function keepsDataExact(host: Host): boolean {
  if (!answers.has(host)) answers.set(host, host.changed('unwind:exact-data'));
  return answers.get(host)!;
}

/** `toPayload`, for a value that a run computes, and so computes again when it is replayed. */
export function toRunPayload(host: Host, value: unknown, what: string): Json {
  return toPayload(value, what, (message) => {
    if (keepsDataExact(host)) throw unusablePayload(message);
  });
}
