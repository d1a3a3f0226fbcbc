import { toRunPayload } from './exact-data.ts';
import type { Host } from './host.ts';
import { keyOf } from './keys.ts';
import type { RunEvent } from './state.ts';

interface Emission {
  task: string;
  /** The event's id is built from it, so an event that is emitted again is a duplicate. */
  keySeed: string;
  source: string;
  /** They override the defaults. */
  attributes: object;
  /** Makes the error for an event that is not valid. */
  refusal: (detail: string) => Error;
}

/** Makes a CloudEvent, which the host publishes in the commit that records it. */
export function emit(host: Host, { task, keySeed, source, attributes, refusal }: Emission): RunEvent {
  const defaults = { specversion: '1.0', id: keyOf(keySeed), source, time: new Date(host.now()).toISOString() };
  const event = toRunPayload(host, { ...defaults, ...attributes }, 'the event') as RunEvent;
  const notText = ['id', 'source', 'type'].find((name) => typeof event[name] !== 'string');
  if (notText) throw refusal(`an event's ${notText} must be text`);
  host.note({ kind: 'emit', task, event });
  return event;
}
