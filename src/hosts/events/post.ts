import { messageOf } from '../../core/failure.ts';
import { stringifyJson } from '../../core/json-text.ts';
import type { RunEvent } from '../../core/state.ts';
import type { SinkOptions } from './sink-options.ts';

export const POST_TIMEOUT = 10_000;

/**
 * These statuses refuse only the one event, which must not hold up the rest. Any other failure means that the sink is
 * down.
 */
const REFUSALS = [400, 409, 413, 415, 422];

/** Resolves with the reason if the sink refuses this event, and rejects if the sink takes no events at present. */
export async function postEvent(sink: SinkOptions, event: RunEvent, stop: AbortSignal): Promise<string | undefined> {
  // Only the origin is named, since the rest of the URL may be a secret.
  const name = `the sink at ${new URL(sink.url).origin}`;
  const { deliver } = await import('./deliver.ts');
  const response = await deliver(sink, stringifyJson(event), stop, POST_TIMEOUT).catch(
    (error: NodeJS.ErrnoException) => {
      throw new Error(`${name} does not answer (${error.code ?? messageOf(error)})`);
    },
  );
  if (response.status >= 200 && response.status < 300) return undefined;
  if (!REFUSALS.includes(response.status)) throw new Error(`${name} answered ${response.status}`);
  return `${name} refused an event of the type ${JSON.stringify(event.type)} with ${response.status}. It is offered again every hour`;
}
