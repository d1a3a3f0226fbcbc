import { Cancelled } from '../../../core/failure.ts';

export const CANCEL_GRACE = 3000;

/**
 * Runs `work` with a signal that follows `stop`, but lags behind a cancellation while an effect is under way: an
 * outcome that is known can be undone, and one that is not needs an operator.
 */
export async function withGrace<T>(
  stop: AbortSignal,
  effectUnderWay: () => boolean,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const controller = new AbortController();
  const abort = () => controller.abort(stop.reason);
  let timer: NodeJS.Timeout | undefined;
  const onStop = () => {
    if (stop.reason instanceof Cancelled && effectUnderWay()) timer = setTimeout(abort, CANCEL_GRACE);
    else abort();
  };
  if (stop.aborted) abort();
  stop.addEventListener('abort', onStop);
  try {
    return await work(controller.signal);
  } finally {
    stop.removeEventListener('abort', onStop);
    clearTimeout(timer);
  }
}
