import { toMilliseconds } from '../core/duration.ts';
import { Cancelled, Failure } from '../core/failure.ts';
import type { Json } from '../core/json.ts';
import { type Key, keyOf } from '../core/keys.ts';
import { toPayload } from '../core/payload.ts';
import type { Place } from '../core/place.ts';
import { type StepOptions, toStepPolicy } from '../core/policy.ts';
import type { Run } from '../core/run.ts';
import type { UndoWork } from '../core/state.ts';
import { callStep, type StepCall } from '../core/step.ts';
import { suggestion } from '../core/suggest.ts';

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

const POLICY = ['retry', 'timeout', 'readOnly', 'idempotency', 'dependency', 'whenUnavailable'];
const CALL = [...POLICY, 'undo', 'commit'];
const UNDO = [...POLICY, 'step', 'with', 'after', 'settle', 'onFailure'];

/** Workflows load without being type checked, and a misspelt `undo` would be found only when it was needed. */
function checkNames(what: string, given: unknown[], known: string[]): void {
  const unknown = given.find((name) => name !== undefined && !known.includes(name as string));
  if (unknown !== undefined)
    throw new TypeError(
      `${JSON.stringify(unknown)} is not ${what}${suggestion(JSON.stringify(unknown).slice(1, -1), known)}`,
    );
}

function planUndo(written: string | Undo, input: Json, key: Key): Pick<StepCall, 'undo' | 'undoFor'> {
  const undo = typeof written === 'string' ? { step: written } : written;
  const { step, with: argumentsFor, after, settle, onFailure } = undo;
  if (typeof step !== 'string') throw new TypeError('an undo is the name of a step, or has one as its `step`');
  checkNames('an option of an undo', Object.keys(undo), UNDO);
  checkNames('a value of `after`', [after], ['success', 'attempt']);
  checkNames('a value of `onFailure`', [onFailure], ['continue', 'block']);
  const policy = toStepPolicy(undo);
  const undoFor =
    argumentsFor &&
    ((output: Json): UndoWork => {
      const facts = {
        input: toPayload(input, 'the input'),
        output: toPayload(output, 'the output'),
        idempotencyKey: keyOf(key.seed),
      };
      return { step, policy, input: toPayload(argumentsFor(facts), `the input of ${step}`) };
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
  checkNames('an option of a call', Object.keys(options), CALL);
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
  const perform = (inner: Place) =>
    callStep(run, inner, request).catch((error: unknown) => {
      // An undo that could not be registered must not be caught and passed over like a step's failure.
      if (error instanceof Failure || error instanceof Cancelled) throw error;
      return run.host.bug(error);
    });
  return toPayload(await (commit ? run.commit(place, step, perform) : perform(place)), `the output of ${step}`);
}
