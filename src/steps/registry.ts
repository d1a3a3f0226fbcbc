import { setTimeout as sleep } from 'node:timers/promises';
import { onlyReads } from '../core/calls.ts';
import { EngineError } from '../core/engine-error.ts';
import type { StepRequest } from '../core/host.ts';
import type { JsonObject } from '../core/json.ts';
import { checkShape } from '../core/option-shape.ts';
import { FOR_EVER, policyOfCall, type StepOptions, type StepPolicy, toStepPolicy } from '../core/policy.ts';
import { UNLIMITED_RETRY } from '../core/retry.ts';
import { suggestion } from '../core/suggest.ts';
import { closeIdleConnections } from './connectors/http/transport/pool.ts';
import { isProcessStep, processesAllowed } from './connectors/process/gate.ts';
import type {
  Connector,
  ConnectorContext,
  RunLink,
  StepContext,
  TransactionClient,
  TransactionContext,
} from './context.ts';
import { isField, stepsIn } from './members.ts';
import { PERMANENT, type PermanentTest, withPermanentErrors } from './permanent.ts';

const DEFAULT_POLICY = Symbol.for('unwind.step-policy');
const TIME_TO_RELEASE = 10_000;
const OPTIONS = [
  'retry',
  'timeout',
  'readOnly',
  'idempotency',
  'dependency',
  'whenUnavailable',
  'permanent',
  'transaction',
  'undo',
  'reconcile',
];

export type StepFunction = ((input: unknown, step: ConnectorContext) => unknown) & { [DEFAULT_POLICY]?: StepPolicy };

export interface StepDefinition extends Omit<StepOptions, 'tenant'> {
  /**
   * Selects the thrown errors that are not retried, such as an SDK's declined card. It returns `true`, or members for
   * the Failure.
   */
  permanent?: PermanentTest;
  /** Runs the step in a transaction on the engine's PostgreSQL database, which also records its output. */
  transaction?: boolean;
  /** `false`: its effect needs no undo, as with a mail, so an unknown outcome never calls for an operator. */
  undo?: false;
}

/**
 * Gives a step its default policy. A call can override each setting.
 *
 * ```ts
 * export const chargePayment = defineStep({ timeout: { attempt: '30s' } }, async (order: Order, step) => { ... });
 * ```
 */
export function defineStep<Input, Output, Client = TransactionClient>(
  options: StepDefinition & { transaction: true },
  run: (input: Input, step: TransactionContext<Client>) => Output,
): (input: Input, step: StepContext) => Output;
export function defineStep<Input, Output>(
  options: StepDefinition,
  run: (input: Input, step: StepContext) => Output,
): (input: Input, step: StepContext) => Output;
export function defineStep<Input, Output>(
  options: StepDefinition,
  run: (input: Input, step: never) => Output,
): (input: Input, step: StepContext) => Output {
  if (typeof options !== 'object' || options === null || typeof run !== 'function')
    throw new TypeError('defineStep takes the options, and then the function');
  const unknown = Object.keys(options).find((name) => !OPTIONS.includes(name));
  if (unknown)
    throw new TypeError(`defineStep has no option ${JSON.stringify(unknown)}${suggestion(unknown, OPTIONS)}`);
  if (options.permanent !== undefined && typeof options.permanent !== 'function')
    throw new TypeError('permanent is a function of the error');
  if (options.undo !== undefined && options.undo !== false)
    throw new TypeError("on a step's definition `undo` can only be false: name an undo where the step is called");
  const policy = toStepPolicy(options);
  checkShape(options.transaction, [true, false], 'transaction');
  if (options.transaction && (policy.readOnly || policy.keyWindow !== undefined))
    throw new TypeError(
      'a step with `transaction` takes no `readOnly` or `idempotency.window`: it is never done twice',
    );
  if (options.transaction) policy.transactional = true;
  function defined(this: unknown, input: Input, step: StepContext): Output {
    return run.call(this, input, step as never);
  }
  return Object.assign(defined, { [DEFAULT_POLICY]: policy, [PERMANENT]: options.permanent });
}

/** The policy that `defineStep` gave a step. */
export const definedPolicyOf = (step: object): StepPolicy | undefined => (step as StepFunction)[DEFAULT_POLICY];

// Loaded on first use: most processes need none, and all are slow to load.
const CONNECTORS = new Map<string, () => Promise<Connector>>([
  ['http', async () => (await import('./connectors/http/index.ts')).callHttp],
  ['openapi', async () => (await import('./connectors/openapi/index.ts')).callOpenApi],
  ['run:shell', async () => (await import('./connectors/process/index.ts')).runShell],
  ['run:script', async () => (await import('./connectors/process/index.ts')).runScript],
  ['run:container', async () => (await import('./connectors/process/container.ts')).runContainer],
  ['grpc', async () => (await import('./connectors/grpc/index.ts')).callGrpc],
  ['mcp', async () => (await import('./connectors/mcp/index.ts')).callMcp],
  ['a2a', async () => (await import('./connectors/a2a/index.ts')).callA2a],
  ['asyncapi', async () => (await import('./connectors/asyncapi/index.ts')).callAsyncApi],
]);

/** The steps that a process can run: the functions of a module or an instance, and the built-in calls. */
export class StepRegistry {
  readonly names: string[];
  /** The host sets this when it opens. */
  sendToRun: RunLink['send'] | undefined;
  private readonly functions = new Map<string, StepFunction>();
  private released = new AbortController();
  private readonly releasing: Promise<unknown>[] = [];

  constructor(module: object = {}) {
    for (const [name, step] of stepsIn(module)) {
      if (!CONNECTORS.has(name)) this.functions.set(name, withPermanentErrors(step as StepFunction, step));
      else if (!isField(module, name))
        throw new EngineError('invalid', `a step cannot be named ${name}, which is a built-in call`);
    }
    this.names = [...this.functions.keys()];
    for (const name of this.names) this.checkReconcilerOf(name);
    for (const [name, load] of CONNECTORS) {
      // A run that began where processes were allowed then blocks, as for any missing step, and is not undone.
      if (isProcessStep(name) && !processesAllowed()) continue;
      // Importing a module that is already loaded costs as much as a request.
      let connector: Connector | undefined;
      this.functions.set(name, async (input, step) =>
        (connector ??= await load())(input as JsonObject, step, this.released.signal, this.link),
      );
    }
  }

  /**
   * Closes the connections that built-in calls keep between steps, and waits while they hand their buffered messages to
   * runs.
   */
  async release(): Promise<void> {
    this.released.abort();
    this.released = new AbortController();
    closeIdleConnections();
    if (this.releasing.length === 0) return;
    const over = new AbortController();
    const limit = sleep(TIME_TO_RELEASE, undefined, { signal: over.signal }).catch(() => {});
    await Promise.race([Promise.allSettled(this.releasing.splice(0)), limit]);
    over.abort();
  }

  /** A misspelt reconciler would otherwise be found only when a step is in doubt. */
  private checkReconcilerOf(name: string): void {
    const reconciler = this.find(name)![DEFAULT_POLICY]?.reconciler?.step;
    if (reconciler !== undefined && !this.find(reconciler))
      throw new EngineError(
        'invalid',
        `the step ${name} is reconciled by ${JSON.stringify(reconciler)}, and there is no such step${suggestion(reconciler, this.names)}`,
      );
  }

  private get link(): RunLink | undefined {
    return this.sendToRun && { send: this.sendToRun, delayClose: (work) => void this.releasing.push(work) };
  }

  find(name: string): StepFunction | undefined {
    return this.functions.get(name);
  }

  isTransactional(name: string): boolean {
    return this.functions.get(name)?.[DEFAULT_POLICY]?.transactional === true;
  }

  /** The function of a step that is known to exist. */
  functionFor(request: StepRequest): StepFunction {
    return this.find(request.step)!;
  }

  /** The step's default policy, overridden by the call's settings. */
  policyFor(request: StepRequest): StepPolicy {
    const policy = policyOfCall(this.find(request.step)?.[DEFAULT_POLICY], request);
    if (request.patient) policy.retry ??= UNLIMITED_RETRY;
    if (onlyReads(request.step, request.input)) policy.readOnly ??= true;
    // The database keeps the step's outcome for as long as its key can be sent, whatever the call says.
    if (policy.transactional) Object.assign(policy, { keyWindow: FOR_EVER, readOnly: false });
    return policy;
  }
}
