import { standardFailure } from '../core/failure.ts';
import { copyJson, type Json } from '../core/json.ts';
import type { Place } from '../core/place.ts';
import type { CoreRun } from '../core/run.ts';
import { SmallMap } from '../core/small-map.ts';
import { contextOf } from './context.ts';
import type { WorkflowBody, WorkflowOptions } from './define.ts';
import { MessageHandlers } from './handlers.ts';
import { lockForCode } from './lock.ts';
import type { Named } from './naming.ts';
import { never, Region } from './region.ts';
import { fromWorkflow } from './values.ts';

/**
 * The state that continue-as-new passes to the next start. `number` is part of each position, so idempotency keys are
 * not reused.
 */
interface Generation {
  number: number;
  input: Json;
}

export const generationOf = ({ state, info }: CoreRun): Generation =>
  (state.program as Generation | undefined) ?? { number: 0, input: info.input };

function foreignAwaitError({ latest }: Region): Error {
  const where = latest === undefined ? 'at its start' : `after ${latest.replace(/^@/, 'run.')}`;
  return new Error(
    `${where}, the workflow awaits something that does not come from its \`run\`: wait with run.sleep, and move other work into a step`,
  );
}

/** Runs a TypeScript workflow's function once. */
export async function runCode(
  body: WorkflowBody,
  run: CoreRun,
  place: Place,
  loaded: () => Iterable<Named> = () => [],
  options: WorkflowOptions = {},
): Promise<unknown> {
  if (run.info.refusal !== undefined) throw standardFailure('validation', run.info.refusal, { retryable: false });
  const { number, input } = generationOf(run);
  const region = new Region(run, number === 0 ? place : { ...place, position: `/@${number}` });
  const handlers = (run.handlers = new MessageHandlers(run, region));
  const waiting = lockForCode(run, place.scope, options);
  if (waiting) await handlers.holdDuring(waiting);
  let next: Generation | undefined;

  const main = () =>
    new Promise((resolve, reject) => {
      const end = (output: unknown) => (handlers.detach(), resolve(output));
      const fail = (error: unknown) => (handlers.detach(), reject(error));
      const continueAsNew = (given: unknown) => {
        next ??= { number: number + 1, input: fromWorkflow(given, 'the next input', run.host) };
        end(null);
        return never();
      };
      try {
        Promise.resolve(
          body(contextOf(region, { handlers, loaded, changes: new SmallMap(), continueAsNew }), copyJson(input)),
        ).then(end, fail);
      } catch (error) {
        fail(error);
      }
    });

  const completion = region.complete(main);
  if (waiting) handlers.releaseHeld();
  void run.host
    .until(() => region.hasNothingPending && !handlers.isListening)
    .then(() => run.host.bug(foreignAwaitError(region)));
  let output;
  try {
    output = await completion;
  } finally {
    handlers.refuseUnanswered();
  }
  if (!next) {
    // Cancellation is checked first, so that a cancelled run is not blocked for an invalid output.
    place.scope.throwIfCancelled();
    return fromWorkflow(output, "the run's output", run.host);
  }
  if (!run.isResumable) await run.host.until(() => run.isResumable);
  place.scope.throwIfCancelled();
  run.state.program = next;
  return run.restart();
}
