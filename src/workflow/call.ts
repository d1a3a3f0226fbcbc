import { keptKey } from '../core/answers.ts';
import type { Duration } from '../core/duration.ts';
import { Failure, messageOf } from '../core/failure.ts';
import type { Json } from '../core/json.ts';
import { isBusinessId, type Key, keyOf } from '../core/keys.ts';
import { checkShape } from '../core/option-shape.ts';
import { toPayload } from '../core/payload.ts';
import type { Place } from '../core/place.ts';
import { optionalMilliseconds, type StepOptions, toStepPolicy } from '../core/policy.ts';
import type { Run } from '../core/run.ts';
import type { UndoWork } from '../core/state.ts';
import { callStep, type StepCall } from '../core/step.ts';
import { CALL, UNDO } from './options.ts';
import { fromWorkflow } from './values.ts';

interface Undo extends StepOptions {
  step: string;
  with?: (facts: { input: Json; output: Json; idempotencyKey: string }) => unknown;
  after?: string;
  settle?: Duration;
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
    return fromWorkflow(compute(), `the input of ${step}`);
  } catch (error) {
    throw error instanceof Failure ? new TypeError(`undo.with failed: ${error.message}`) : error;
  }
}

function readUndo(written: string | Undo) {
  const undo = typeof written === 'string' ? { step: written } : written;
  if (typeof undo?.step !== 'string') throw new TypeError('an undo is the name of a step, or has one as its `step`');
  checkShape(undo, UNDO, 'undo');
  const { step, with: argumentsFor, after, settle, onFailure } = undo;
  if (argumentsFor !== undefined && typeof argumentsFor !== 'function')
    throw new TypeError('undo.with must be a function of { input, output, idempotencyKey }');
  const plan = {
    afterAttempt: after === 'attempt',
    settle: optionalMilliseconds(settle),
    blocks: onFailure === 'block',
  };
  return { step, argumentsFor, policy: toStepPolicy(undo), plan };
}

function readOptions(step: string, options: Options) {
  try {
    checkShape(options, CALL, 'the call');
    return { policy: toStepPolicy(options), undo: options.undo === undefined ? undefined : readUndo(options.undo) };
  } catch (error) {
    // A new error, since a stack from deeper down is cut off before the workflow's line.
    throw new TypeError(`${step}: ${messageOf(error)}`);
  }
}

function planUndo(undo: ReturnType<typeof readUndo>, input: Json, key: Key): Pick<StepCall, 'undo' | 'undoFor'> {
  const { step, argumentsFor, policy, plan } = undo;
  const undoFor =
    argumentsFor &&
    ((output: Json): UndoWork => {
      const facts = {
        input: toPayload(input, 'the input'),
        output: toPayload(output, 'the output'),
        // Hashing costs more than all the rest of this.
        get idempotencyKey() {
          return keyOf(key.seed);
        },
      };
      return { step, policy, input: inputOfUndo(step, () => argumentsFor(facts)) };
    });
  const work = undoFor && plan.afterAttempt ? undoFor(null) : { step, policy };
  return { undo: { ...plan, work }, undoFor };
}

function businessId(id: unknown): string {
  if (isBusinessId(id)) return String(id);
  throw new TypeError(`idempotency.key must be text or a number, but is ${JSON.stringify(id)}`);
}

/** A call of a step from TypeScript. The workflow gets copies, so that it cannot change what was recorded. */
export async function call(
  run: Run,
  place: Place,
  step: string,
  given: unknown,
  options: Options = {},
  isAlone = true,
): Promise<Json> {
  const input = fromWorkflow(given === undefined ? {} : given, `the input of ${step}`);
  const { policy, undo } = readOptions(step, options);
  place.scope.throwIfCancelled();
  run.host.note({ kind: 'task', name: step, task: step });
  const { idempotency, commit } = options;
  const own =
    idempotency && 'key' in idempotency
      ? await run.businessKey(place, step, businessId(idempotency.key))
      : run.keyAt(place.position);
  const { key, isGuess } = keptKey(run, step, input, own);
  const request = {
    task: step,
    step,
    input,
    key,
    isKeyInDoubt: isGuess && !isAlone,
    policy,
    patient: true,
    ...(undo !== undefined && planUndo(undo, input, key)),
  };
  const perform = (inner: Place) => callStep(run, inner, request);
  return toPayload(await (commit ? run.commit(place, step, perform) : perform(place)), `the output of ${step}`);
}
