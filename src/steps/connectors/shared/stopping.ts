import { stoppedFailure } from '../http/failures.ts';

/** Stops waiting for work that takes no signal. The caller still has to end it. */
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
