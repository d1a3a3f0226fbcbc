import { keptKey } from '../core/answers.ts';
import type { Duration } from '../core/duration.ts';
import { Failure, messageOf } from '../core/failure.ts';
import { stringifyJson } from '../core/json-text.ts';
import { copyJson, type Json } from '../core/json.ts';
import { isBusinessId, type Key, keyOf } from '../core/keys.ts';
import { checkShape } from '../core/option-shape.ts';
import type { Place } from '../core/place.ts';
import { ignoresDoubt, optionalMilliseconds, type StepOptions, toStepPolicy, toTenant } from '../core/policy.ts';
import type { CoreRun } from '../core/run.ts';
import type { UndoPlan } from '../core/state.ts';
import type { StepCall } from '../core/step-call.ts';
import { callStep } from '../core/step.ts';
import { CALL, UNDO } from './options.ts';
import { fromWorkflow } from './values.ts';

interface Undo extends StepOptions {
  step: string;
  with?: (facts: { input: Json; output: Json; idempotencyKey: string }) => unknown;
  after?: string;
  settle?: Duration;
  onFailure?: string;
}

/** `CallOptions` without the types of the steps. */
export interface Options extends StepOptions {
  undo?: string | Undo | false;
  commit?: boolean;
  idempotency?: StepOptions['idempotency'] & { key?: unknown };
}

/** Any error here is a bug, even a Failure: the run must not go on past an effect whose undo it could not register. */
function inputOfUndo(run: CoreRun, step: string, compute: (facts: Facts) => unknown, facts: Facts): Json {
  try {
    return fromWorkflow(compute(facts), `the input of ${step}`, run.host);
  } catch (error) {
    throw error instanceof Failure ? new TypeError(`undo.with failed: ${error.message}`) : error;
  }
}

function readUndo(written: string | Undo, tenant: Options['tenant']) {
  const undo = typeof written === 'string' ? { step: written } : written;
  if (typeof undo?.step !== 'string') throw new TypeError('an undo is the name of a step, or has one as its `step`');
  checkShape(undo, UNDO, 'undo');
  const { step, with: argumentsFor, after, settle, onFailure } = undo;
  if (argumentsFor !== undefined && typeof argumentsFor !== 'function')
    throw new TypeError('undo.with must be a function of { input, output, idempotencyKey }');
  return {
    step,
    argumentsFor,
    afterAttempt: after === 'attempt',
    settle: optionalMilliseconds(settle),
    blocks: onFailure === 'block',
    policy: toStepPolicy({ ...undo, tenant: undo.tenant ?? tenant }),
  };
}

type ParsedUndo = ReturnType<typeof readUndo>;

function readOptions(step: string, options: Options) {
  try {
    checkShape(options, CALL, 'the call');
    // Taken as no tenant, a missing id would escape `perTenant`.
    if ('tenant' in options) toTenant(options.tenant);
    const { undo = false } = options;
    return { policy: toStepPolicy(options), undo: undo === false ? undefined : readUndo(undo, options.tenant) };
  } catch (error) {
    // The original error's stack is too deep to include the workflow's line, so this makes a new error.
    throw new TypeError(`${step}: ${messageOf(error)}`);
  }
}

/** The argument of `undo.with`. It can be spread like a plain object. */
class Facts {
  declare readonly idempotencyKey: string;
  readonly #key: Key;

  constructor(
    readonly input: Json,
    readonly output: Json,
    key: Key,
  ) {
    this.#key = key;
    Object.defineProperty(this, 'idempotencyKey', Facts.#lazyKey);
  }

  // The key is hashed only when it is read. The getter is shared, because V8 keeps a getter that is made for one
  // object, and with it the whole run, until a full garbage collection.
  static readonly #lazyKey = {
    enumerable: true,
    get(this: Facts): string {
      return keyOf(this.#key.seed);
    },
  };
}

function computedUndo(run: CoreRun, { step, argumentsFor, policy }: ParsedUndo): StepCall['undoFor'] {
  if (!argumentsFor) return undefined;
  return (input, output, key) => {
    const facts = new Facts(copyJson(input), copyJson(output), key);
    return { step, policy, input: inputOfUndo(run, step, argumentsFor, facts) };
  };
}

/** The plan is recorded with each call, so options that are not set are left undefined to keep the journal small. */
function planOf({ step, argumentsFor, policy, afterAttempt, settle, blocks }: ParsedUndo): UndoPlan {
  const isComputed = argumentsFor && true;
  return {
    work: { step, policy },
    isComputed,
    afterAttempt: afterAttempt || undefined,
    settle,
    blocks: blocks || undefined,
  };
}

function businessId(id: unknown): string {
  if (isBusinessId(id)) return String(id);
  throw new TypeError(`idempotency.key must be text or a number, but is ${stringifyJson(id)}`);
}

/** A call of a step from TypeScript. The workflow gets copies, so that it cannot change what was recorded. */
export function call(
  run: CoreRun,
  place: Place,
  step: string,
  given: unknown,
  options: Options = {},
  isAlone = true,
): Promise<Json> {
  const input = fromWorkflow(given === undefined ? {} : given, `the input of ${step}`, run.host);
  const { policy, undo } = readOptions(step, options);
  place.scope.throwIfCancelled();
  run.host.note({ kind: 'task', name: step, task: step });
  const { idempotency, commit } = options;

  function callUnder(own: Key): Promise<Json> {
    const { key, isGuess } = keptKey(run, step, input, own);
    const request: StepCall = {
      task: step,
      step,
      input,
      isFromCode: true,
      key,
      isKeyInDoubt: isGuess && !isAlone && !ignoresDoubt(policy),
      policy,
      patient: true,
      undo: undo && planOf(undo),
      undoFor: undo && computedUndo(run, undo),
    };
    return commit ? run.commit(place, step, (inner) => callStep(run, inner, request)) : callStep(run, place, request);
  }

  return idempotency && 'key' in idempotency
    ? run.businessKey(place, step, businessId(idempotency.key)).then(callUnder)
    : callUnder(run.keyAt(place.position));
}
