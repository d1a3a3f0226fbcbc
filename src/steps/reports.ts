import { channel } from 'node:diagnostics_channel';
import type { AttemptFailure } from '../core/attempts.ts';
import type { StepRequest } from '../core/host.ts';

// Diagnostics channels for metrics, on either host. Publishers check `hasSubscribers` so as not to build reports that
// nobody reads.

function topic<Report>(name: string) {
  const reports = channel(`unwind:${name}`);
  return {
    get hasSubscribers(): boolean {
      return reports.hasSubscribers;
    },
    publish: (report: Report): void => reports.publish(report),
    /** Returns a function that unsubscribes. */
    subscribe(listener: (report: Report) => void): () => void {
      const hear = (report: unknown) => listener(report as Report);
      reports.subscribe(hear);
      return () => void reports.unsubscribe(hear);
    },
  };
}

interface OfStep {
  workflow: string;
  request: StepRequest;
}

/** Times are in milliseconds. `waited` is how long the attempt had been due, where that is known. */
export const attemptStarted = topic<OfStep & { attempt: number; waited?: number }>('attempt-started');

export const attemptEnded = topic<OfStep & { took?: number; failure?: AttemptFailure }>('attempt-ended');

export const runEnded = topic<{
  workflow: string;
  status: 'completed' | 'faulted' | 'cancelled';
  error?: { type: string; benign?: true };
  took: number;
}>('run-ended');

/** Published after each attempt that has a circuit breaker. `probeAt` is set while the breaker is open. */
export const breakerChecked = topic<{ dependency: string; probeAt?: number }>('breaker-checked');
