import { toMilliseconds } from '../core/duration.ts';
import { Failure } from '../core/failure.ts';
import type { Json } from '../core/json.ts';
import { type Key, keyOf } from '../core/keys.ts';
import { toPayload } from '../core/payload.ts';
import type { Place } from '../core/place.ts';
import { type StepOptions, toStepPolicy } from '../core/policy.ts';
import type { Run } from '../core/run.ts';
import type { UndoWork } from '../core/state.ts';
import { callStep, type StepCall } from '../core/step.ts';
import { CALL, checkOptions, UNDO } from './options.ts';

interface Undo extends StepOptions {
  step: string;
  with?: (facts: { input: Json; output: Json; idempotencyKey: string }) => unknown;
  after?: string;
  settle?: unknown;
  onFailure?: string;
}

/** `CallOptions`, whatever the steps. */
export interface Options extends StepOptions {
  undo?: string | Undo;
  commit?: boolean;
  idempotency?: StepOptions['idempotency'] & { key?: unknown };
}

/** Any error here is a bug, even a Failure: the run must not go on past an effect whose undo it could not register. */
function inputOfUndo(step: string, compute: () => unknown): Json {
  try {
    const input = compute();
    if (!(input instanceof Promise)) return toPayload(input, `the input of ${step}`);
    input.catch(() => {});
  } catch (error) {
    throw error instanceof Failure ? new TypeError(`options.undo.with failed: ${error.message}`) : error;
  }
  throw new TypeError('options.undo.with must not be async');
}

function planUndo(written: string | Undo, input: Json, key: Key): Pick<StepCall, 'undo' | 'undoFor'> {
  const undo = typeof written === 'string' ? { step: written } : written;
  if (typeof undo?.step !== 'string') throw new TypeError('an undo is the name of a step, or has one as its `step`');
  checkOptions(undo, UNDO, 'options.undo');
  const { step, with: argumentsFor, after, settle, onFailure } = undo;
  if (argumentsFor !== undefined && typeof argumentsFor !== 'function')
    throw new TypeError('options.undo.with must be a function of { input, output, idempotencyKey }');
  const policy = toStepPolicy(undo);
  const undoFor =
    argumentsFor &&
    ((output: Json): UndoWork => {
      const facts = {
        input: toPayload(input, 'the input'),
        output: toPayload(output, 'the output'),
        idempotencyKey: keyOf(key.seed),
      };
      return { step, policy, input: inputOfUndo(step, () => argumentsFor(facts)) };
    });
  const afterAttempt = after === 'attempt';
  const work = undoFor && afterAttempt ? undoFor(null) : { step, policy };
  return {
    undo: {
      work,
      afterAttempt,
      settle: settle === undefined ? undefined : toMilliseconds(settle),
      blocks: onFailure === 'block',
    },
    undoFor,
  };
}

function businessId(id: unknown): string {
  // A missing id would give every run the same key.
  if ((typeof id === 'string' && id !== '') || typeof id === 'number') return String(id);
  throw new TypeError(`idempotency.key must be text or a number, but is ${JSON.stringify(id)}`);
}

/** A call of a step from TypeScript. The workflow gets copies, so that it cannot change what was recorded. */
export async function call(run: Run, place: Place, step: string, given: unknown, options: Options = {}): Promise<Json> {
  checkOptions(options, CALL, 'options');
  const input = toPayload(given === undefined ? {} : given, `the input of ${step}`);
  const policy = toStepPolicy(options);
  place.scope.throwIfCancelled();
  run.host.note({ kind: 'task', name: step, task: step });
  const { idempotency, undo, commit } = options;
  const key =
    idempotency && 'key' in idempotency
      ? await run.businessKey(place.position, step, businessId(idempotency.key))
      : run.keyAt(place.position);
  const request = {
    task: step,
    step,
    input,
    key,
    policy,
    patient: true,
    ...(undo !== undefined && planUndo(undo, input, key)),
  };
  const perform = (inner: Place) => callStep(run, inner, request);
  return toPayload(await (commit ? run.commit(place, step, perform) : perform(place)), `the output of ${step}`);
}
