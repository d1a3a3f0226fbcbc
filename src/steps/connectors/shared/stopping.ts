import { Cancelled } from '../../../core/failure.ts';
import { stoppedFailure } from '../http/failures.ts';

/** Rejects when the signal aborts, for work that takes no signal. The caller still has to end that work. */
export function unlessStopped<Result>(
  work: Promise<Result>,
  signal: AbortSignal,
  what: string,
  mayHaveActed = () => false,
): Promise<Result> {
  return new Promise((resolve, reject) => {
    const stop = () => reject(stoppedFailure(what, signal.reason, mayHaveActed()));
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', stop));
  });
}

export const CANCEL_GRACE = 3000;

/**
 * Runs `work` with a signal that aborts when `stop` does. A cancellation is delayed while an effect is in flight, since
 * a known outcome can be undone, and an unknown outcome needs an operator.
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
