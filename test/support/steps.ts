import { EventEmitter, once } from 'node:events';
import { Failure } from 'unwind';

export const permanent = (type = 'Refused', more = {}) => new Failure({ type, status: 422, retryable: false, ...more });
/** Worth retrying, and known to have had no effect. */
export const throttled = (more = {}) => new Failure({ type: 'Throttled', status: 429, ...more });
/** Worth retrying, and may have had its effect. */
export const unavailable = (more = {}) => new Failure({ type: 'Unavailable', status: 503, ...more });

/** A reply that lasts until the attempt is told to stop. */
export async function hang(_, step) {
  if (!step.signal.aborted) await once(step.signal, 'abort');
  throw step.signal.reason;
}

/** A reply that lasts until the test calls its `release`, and ignores its signal. */
export function held() {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  return Object.assign(() => released, { release });
}

/**
 * Steps that answer from a list of replies each, the last one repeating. An error is thrown, a function is called as
 * the step, and anything else is returned.
 */
export function scripted(replies) {
  const calls = [];
  const events = new EventEmitter().setMaxListeners(0);
  const callsOf = (name) => calls.filter((call) => call.step === name);
  const stepFor = (name, list) => {
    let made = 0;
    return async (input, step) => {
      const reply = list[Math.min(made++, list.length - 1)] ?? null;
      calls.push({ step: name, input, key: step.idempotencyKey, attempt: step.attempt, progress: step.lastHeartbeat });
      events.emit(name);
      const result = typeof reply === 'function' ? await reply(input, step) : reply;
      if (result instanceof Error) throw result;
      return result;
    };
  };
  return {
    steps: Object.fromEntries(Object.entries(replies).map(([name, list]) => [name, stepFor(name, list)])),
    calls,
    callsOf,
    order: () => calls.map((call) => call.step),
    async called(name, times = 1) {
      while (callsOf(name).length < times) await once(events, name);
    },
  };
}

/** How many effects a provider would see: one for each key. */
export const effects = (world, step) => new Set(world.callsOf(step).map(({ key }) => key)).size;
