import { type Duration, toMilliseconds } from './duration.ts';
import type { StepRequest } from './host.ts';
import { stringifyJson } from './json-text.ts';
import type { JsonObject } from './json.ts';
import { isBusinessId } from './keys.ts';
import { checkShape, type OptionShape } from './option-shape.ts';

/** A retry policy as it is written, in a workflow file and in TypeScript alike. */
export interface RetryOptions {
  /** Before the first retry. Defaults to 1 s. */
  delay?: Duration;
  backoff?: { constant?: object; linear?: { max?: Duration }; exponential?: { factor?: number; max?: Duration } };
  /** A uniform value in this range is added to each delay. */
  jitter?: { from: Duration; to: Duration };
  limit?: {
    /** `count` is the number of retries; `duration` times out each attempt. */
    attempt?: { count?: number; duration?: Duration };
    /** No retry starts later than this after the first attempt. */
    duration?: Duration;
  };
}

/** A service that steps share, and how it is protected. Steps that give the same `name` share the protection. */
export interface DependencyOptions {
  name: string;
  /** Opens after this many failures in a row, and lets one call through after each `cooldown`. */
  breaker?: { failures: number; cooldown: Duration };
  /** The most attempts in flight. */
  concurrency?: number;
  /** The most attempts started in any period of this length. */
  rate?: { count: number; per: Duration };
  /**
   * Limits that hold for each `tenant` that calls name, beside the shared ones.
   *
   * ```ts
   * const dependency = { name: 'bank', concurrency: 20, perTenant: { concurrency: 5 } };
   * await run.steps.pay(payout, { dependency, tenant: payout.seller });
   * ```
   */
  perTenant?: Pick<DependencyOptions, 'concurrency' | 'rate'>;
}

/** How to find out whether a step in doubt had its effect. */
export interface ReconcileOptions {
  /** The step that asks the provider. */
  step: string;
  /** How long after an attempt its effect can still land. "It did not happen" counts only after that. */
  settle?: Duration;
  /** When to ask again. By default the delay doubles from 1 s to 30 minutes, for 12 hours. */
  retry?: RetryOptions;
}

export interface StepOptions {
  retry?: RetryOptions;
  /** `after` covers all attempts, `attempt` each one, and `heartbeat` the time between heartbeats. */
  timeout?: { after?: Duration; attempt?: Duration; heartbeat?: Duration };
  /** The step changes nothing, so its outcome is never unknown. */
  readOnly?: boolean;
  /** `window` is how long the provider remembers a key: 24 hours, unless this gives a duration or `'forever'`. */
  idempotency?: { window?: Duration };
  dependency?: DependencyOptions;
  /**
   * What to do while the dependency's breaker is open or its Retry-After applies: `wait` (the default), or `fail` at
   * once.
   */
  whenUnavailable?: 'wait' | 'fail';
  /** The step that is asked, before any operator, whether this one had its effect. */
  reconcile?: string | ReconcileOptions;
  /** Whom the call is for. Tenants take turns at the step's dependency, and each is held to its `perTenant` limits. */
  tenant?: string | number;
}

// The same options with durations in milliseconds, as hosts receive and record them.

export interface RetryPolicy {
  delay: number;
  backoff: 'constant' | 'linear' | 'exponential';
  factor?: number;
  max?: number;
  jitter?: { from: number; to: number };
  retries?: number;
  within?: number;
  attemptTimeout?: number;
  /** jq conditions on the error, from a workflow file, with the variables that they read. */
  conditions?: { when?: string; exceptWhen?: string; variables: JsonObject };
}

export interface Dependency {
  name: string;
  breaker?: { failures: number; cooldown: number };
  concurrency?: number;
  rate?: { count: number; per: number };
  perTenant?: Pick<Dependency, 'concurrency' | 'rate'>;
}

export interface Reconciler {
  step: string;
  settle?: number;
  retry?: RetryPolicy;
  /** `step` names a function of the workflow file. */
  isFunction?: boolean;
}

export interface StepPolicy {
  retry?: RetryPolicy;
  totalTimeout?: number;
  attemptTimeout?: number;
  heartbeatTimeout?: number;
  readOnly?: boolean;
  keyWindow?: number;
  dependency?: Dependency;
  failFast?: boolean;
  reconciler?: Reconciler;
  tenant?: string;
  /** The step's writes commit with its output, so an attempt that does not succeed has no effect. Only its definition sets this. */
  transactional?: boolean;
  /** The step has `undo: false`. */
  needsNoUndo?: boolean;
}

/** Whether an attempt that fails, or is lost, may still have had an effect. */
export const mayFailWithEffect = ({ readOnly, transactional }: StepPolicy): boolean => !readOnly && !transactional;

/** Whether nobody needs to know if a failed attempt had its effect. An author who names a reconciler does need to. */
export const ignoresDoubt = ({ needsNoUndo, reconciler }: StepPolicy): boolean => !!needsNoUndo && !reconciler;

/** Whether an attempt that may have had an effect leaves its step in doubt, for an operator or an undo to settle. */
export const mayLeaveDoubt = (policy: StepPolicy): boolean => mayFailWithEffect(policy) && !ignoresDoubt(policy);

/** A step's default policy, overridden by the call's settings. */
export function policyOfCall(defaults: StepPolicy | undefined, request: Omit<StepRequest, 'input'>): StepPolicy {
  const policy = { ...defaults, ...request.policy };
  // An undo and a point of no return both depend on whether the effect happened.
  if (policy.needsNoUndo && (request.undoStep ?? request.hasUndoTasks ?? request.committing)) delete policy.needsNoUndo;
  return policy;
}

export const FOR_EVER = Number.MAX_SAFE_INTEGER;
/** Stripe's window, which many providers follow. */
export const DEFAULT_KEY_WINDOW = 24 * 3_600_000;

export const optionalMilliseconds = (duration: Duration | undefined): number | undefined =>
  duration === undefined ? undefined : toMilliseconds(duration);

function atLeast(least: number, value: number, name: string): number {
  if (!(value >= least)) throw new RangeError(`${name} must be at least ${least}, not ${value}`);
  return value;
}

export function toRetryPolicy({ delay = 1000, backoff = {}, jitter, limit }: RetryOptions): RetryPolicy {
  const { linear, exponential } = backoff;
  const count = limit?.attempt?.count;
  const range = jitter && { from: toMilliseconds(jitter.from), to: toMilliseconds(jitter.to) };
  if (range) atLeast(range.from, range.to, 'jitter.to');
  return {
    delay: toMilliseconds(delay),
    backoff: exponential ? 'exponential' : linear ? 'linear' : 'constant',
    factor: exponential && atLeast(1, exponential.factor ?? 2, 'factor'),
    max: optionalMilliseconds((exponential ?? linear)?.max),
    jitter: range,
    retries: count === undefined ? undefined : atLeast(0, count, 'limit.attempt.count'),
    within: optionalMilliseconds(limit?.duration),
    attemptTimeout: optionalMilliseconds(limit?.attempt?.duration),
  };
}

function toLimits({ concurrency, rate }: NonNullable<DependencyOptions['perTenant']>, path = '') {
  return {
    concurrency: concurrency === undefined ? undefined : atLeast(1, concurrency, `${path}concurrency`),
    rate: rate && { count: atLeast(1, rate.count, `${path}rate.count`), per: toMilliseconds(rate.per) },
  };
}

/** Missing data gives undefined, null or empty text, which would put unrelated calls under one tenant's limits. */
export function toTenant(tenant: unknown): string {
  if (isBusinessId(tenant)) return String(tenant);
  throw new RangeError(`tenant must be text or a number, not ${stringifyJson(tenant)?.slice(0, 40)}`);
}

function toDependency({ name, breaker, perTenant, ...limits }: DependencyOptions): Dependency {
  if (typeof name !== 'string') throw new RangeError('a dependency needs a name');
  return {
    name,
    breaker: breaker && {
      failures: atLeast(1, breaker.failures, 'breaker.failures'),
      cooldown: toMilliseconds(breaker.cooldown),
    },
    ...toLimits(limits),
    perTenant: perTenant && toLimits(perTenant, 'perTenant.'),
  };
}

const LIMITS = { concurrency: true, rate: { count: true, per: true } } satisfies OptionShape;

const SHAPES = {
  retry: {
    delay: true,
    backoff: { constant: {}, linear: { max: true }, exponential: { factor: true, max: true } },
    jitter: { from: true, to: true },
    limit: { attempt: { count: true, duration: true }, duration: true },
  },
  timeout: { after: true, attempt: true, heartbeat: true },
  readOnly: [true, false],
  idempotency: { key: true, window: true },
  dependency: {
    name: true,
    breaker: { failures: true, cooldown: true },
    ...LIMITS,
    perTenant: LIMITS,
  },
  whenUnavailable: ['wait', 'fail'],
  reconcile: { step: true, settle: true, retry: true },
  tenant: true,
} satisfies Record<keyof StepOptions, OptionShape>;

function toReconciler(written: string | ReconcileOptions): Reconciler {
  const options = typeof written === 'object' ? written : { step: written };
  checkShape(options, SHAPES.reconcile, 'reconcile');
  const { step, settle, retry } = options;
  if (typeof step !== 'string' || step === '')
    throw new RangeError('reconcile is the name of a step, or has one as its `step`');
  checkShape(retry, SHAPES.retry, 'reconcile.retry');
  return { step, settle: optionalMilliseconds(settle), retry: retry && toRetryPolicy(retry) };
}

/** Holds only what was set, so that spreading one policy over another overrides setting by setting. */
export function toStepPolicy(options: StepOptions & { undo?: unknown }): StepPolicy {
  const { retry, timeout, readOnly, idempotency, dependency, whenUnavailable } = options;
  checkShape(retry, SHAPES.retry, 'retry');
  checkShape(timeout, SHAPES.timeout, 'timeout');
  checkShape(readOnly, SHAPES.readOnly, 'readOnly');
  checkShape(idempotency, SHAPES.idempotency, 'idempotency');
  checkShape(dependency, SHAPES.dependency, 'dependency');
  checkShape(whenUnavailable, SHAPES.whenUnavailable, 'whenUnavailable');
  const policy: StepPolicy = {};
  if (retry) policy.retry = toRetryPolicy(retry);
  if (timeout?.after !== undefined) policy.totalTimeout = toMilliseconds(timeout.after);
  const attemptTimeout = optionalMilliseconds(timeout?.attempt) ?? policy.retry?.attemptTimeout;
  if (attemptTimeout !== undefined) policy.attemptTimeout = attemptTimeout;
  if (timeout?.heartbeat !== undefined) policy.heartbeatTimeout = toMilliseconds(timeout.heartbeat);
  if (readOnly !== undefined) policy.readOnly = readOnly;
  if (idempotency?.window !== undefined)
    policy.keyWindow = idempotency.window === 'forever' ? FOR_EVER : toMilliseconds(idempotency.window);
  if (options.reconcile !== undefined) policy.reconciler = toReconciler(options.reconcile);
  if (options.undo === false) policy.needsNoUndo = true;
  if (dependency) policy.dependency = toDependency(dependency);
  if (whenUnavailable) policy.failFast = whenUnavailable === 'fail';
  if (options.tenant !== undefined) policy.tenant = toTenant(options.tenant);
  return policy;
}
