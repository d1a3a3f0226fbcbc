import { workflowInfo, type WorkflowInterceptors } from '@temporalio/workflow';
import { TIME_CHECK } from '../wire/protocol.ts';

// Temporal stops a workflow task that computes for long by terminating the script, and a Node process that uses
// AsyncLocalStorage does not survive that. So the bundler makes users' loops and functions call `check`, which throws first.

const LONGEST_ACTIVATION = 3000;
const CHECKS_BETWEEN_CLOCK_READINGS = 16;

/** The SDK calls this once for each run, and keeps each run's globals apart. */
export function interceptors(): WorkflowInterceptors {
  const { now } = workflowInfo().unsafe;
  let deadline = Infinity;
  let checks = 0;
  let overrun: Error | undefined;

  function check(): void {
    if (!overrun && ++checks % CHECKS_BETWEEN_CLOCK_READINGS === 0 && now() > deadline) {
      overrun = new Error(
        `the workflow computed for over ${LONGEST_ACTIVATION / 1000} s without waiting, and probably loops for ever: correct it, or move the work into a step`,
      );
      Error.captureStackTrace(overrun, check);
    }
    if (overrun) throw overrun;
  }
  Object.assign(globalThis, { [TIME_CHECK]: check });

  return {
    internals: [
      {
        activate(input, next) {
          deadline = now() + LONGEST_ACTIVATION;
          next(input);
        },
        concludeActivation(input, next) {
          deadline = Infinity;
          // Code that has caught the error must not go on: a replay would not throw it at the same point.
          if (overrun) throw overrun;
          return next(input);
        },
      },
    ],
  };
}
