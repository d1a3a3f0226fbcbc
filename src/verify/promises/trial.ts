import { inspect } from 'node:util';
import { noAttempts } from '../../core/attempts.ts';
import { EngineError } from '../../core/engine-error.ts';
import { Failure, messageOf } from '../../core/failure.ts';
import type { StepRequest } from '../../core/host.ts';
import { type Json, mapStrings } from '../../core/json.ts';
import { toPayload } from '../../core/payload.ts';
import { mayLeaveDoubt, type RetryPolicy, type StepPolicy } from '../../core/policy.ts';
import { askedAbout, settleOf } from '../../core/reconcile.ts';
import type { Undo } from '../../core/state.ts';
import { Attempt } from '../../steps/attempt.ts';
import type { ConnectorContext } from '../../steps/context.ts';
import type { StepFunction } from '../../steps/registry.ts';
import type { Secrets } from '../../steps/secrets.ts';

/**
 * What becomes of a call's requests.
 * - `again`: the first reply is lost, and the next attempt is made as usual.
 * - `at-once`: the first attempt's request is held up, and arrives together with the second's.
 * - `withheld`: the only attempt's request is held up, so the step ends in doubt with no effect.
 * - `unanswered`: the only attempt's reply is lost, so the step ends in doubt with its effect.
 */
type Delivery = 'once' | 'again' | 'at-once' | 'withheld' | 'unanswered';

export interface Plan {
  step?: Delivery;
  undo?: Delivery;
  /** The reconciler is asked about a step in doubt. Otherwise the run goes straight to its undo. */
  asks?: boolean;
  /** Defaults to a new one. */
  input?: unknown;
  /** Called once the step has succeeded, before its undo. */
  meanwhile?: (trial: Trial) => Promise<void>;
}

export interface TrialSetup {
  read: (input: never) => unknown;
  secrets: Secrets;
  patience: number;
}

/** A user's policy may wait for hours or never retry. This one gives the loser of a race a second or two. */
const RETRY: RetryPolicy = { delay: 50, backoff: 'exponential', retries: 4 };

const lost = (retryable: boolean) =>
  new Failure({ status: 504, detail: 'the check lost this attempt', outcomeUnknown: true, retryable, retryAfter: 0 });

/** A report goes to a test's log, so it shows what a run would record, without secrets. */
const recorded = (output: unknown, mask: (text: string) => string) => mapStrings(toPayload(output, 'the output'), mask);

/** One run of the call on the real engine, with the faults of a plan, and what the sandbox showed along the way. */
export class Trial {
  /** Readings: at the start, once the first reply was lost, once the step has succeeded, and after the run. */
  before = NaN;
  afterFirst: number | undefined;
  standing: number | undefined;
  after = NaN;
  /** Set if a reading changed while the reconciler was asked. */
  changedByQuestion: { from: number; to: number } | undefined;
  /** Of each attempt of the step that returned. */
  readonly outputs: Json[] = [];
  /** The reconciler's last answer, or what it threw. */
  answer: { output: Json } | { error: string } | undefined;
  stepError: string | undefined;
  undoError: string | undefined;
  /** The call under check, with its own policy. */
  call: { request: StepRequest; policy: StepPolicy; run: StepFunction; runId: string } | undefined;
  /** Whether each of the undo's steps that ran is transactional. */
  readonly undoSteps = new Map<string, boolean>();
  /** The `settle` of the call's undo. */
  settle: number | undefined;
  /** Why the check cannot go on. Thrown inside a step, it would be taken for the step's own error. */
  mistake: Error | undefined;
  /** The undos that the run has registered. */
  undos: () => Undo[] = () => [];
  /** The calls that have lost a reply. A sandbox may fail by itself, so it need not be that of the first attempt. */
  private readonly lostReplies = new Set<string>();

  constructor(
    private readonly plan: Plan,
    readonly input: unknown,
    private readonly setup: TrialSetup,
  ) {}

  async read(): Promise<number> {
    try {
      const reading = await this.setup.read(this.input as never);
      if (typeof reading === 'bigint' || Number.isFinite(reading)) return Number(reading);
      throw new Error(`it must give a number, and gave ${inspect(reading, { depth: 1, breakLength: Infinity })}`);
    } catch (cause) {
      return this.refuse(`\`read\` failed: ${messageOf(cause)}`, cause);
    }
  }

  refuse(message: string, cause?: unknown): never {
    this.mistake ??= new EngineError('invalid', message, { cause });
    throw new Failure({ status: 400, detail: message, retryable: false });
  }

  /** Delivers a request of the step's first attempt, which the engine has given up on. Its result reaches nobody. */
  sendLate(): Promise<unknown> {
    const { run, request, policy, runId } = this.call!;
    return this.sendCopy(run, request, policy, runId);
  }

  /** The policy that the engine goes by: the call's own, without the waits that would hold up a test. */
  policyFor(request: StepRequest, own: StepPolicy): StepPolicy {
    const policy = { ...own, dependency: undefined, reconciler: undefined };
    if (askedAbout(request.id) !== undefined) return { ...policy, retry: undefined };
    if (!this.plan.asks || request.undoing || !own.reconciler) return { ...policy, retry: RETRY };
    const { patience } = this.setup;
    const declared = settleOf(request, own.reconciler) ?? 0;
    const settle = this.plan.step === 'withheld' ? 0 : Math.min(declared, patience);
    const retry = { ...RETRY, retries: undefined, max: 1000, within: patience };
    return { ...policy, retry: RETRY, reconciler: { ...own.reconciler, settle, retry } };
  }

  /** Makes one attempt of any step of the run. */
  async attempt(run: StepFunction, request: StepRequest, policy: StepPolicy, input: unknown, step: ConnectorContext) {
    const send = () => run(input, step);
    const isQuestion = askedAbout(request.id) !== undefined;
    // The steps inside a function are heard together, as the function's answer.
    if (isQuestion && !this.call?.policy.reconciler?.isFunction) return this.hear(send, step.mask);
    if (isQuestion || policy.readOnly) return send();
    const sendCopy = () => this.sendCopy(run, request, policy, step.runId);
    if (request.undoing) {
      this.undoSteps.set(request.id, policy.transactional === true);
      // The engine lets no two transactions of one call overlap.
      const delivery = policy.transactional && this.plan.undo === 'at-once' ? 'once' : this.plan.undo;
      return this.deliver(delivery, request.id, step.attempt, send, sendCopy);
    }
    this.meet({ run, request, policy, runId: step.runId });
    if (this.lostReplies.has(request.id)) this.afterFirst ??= await this.read();
    const sendAndKeep = async () => {
      const output = await send();
      this.outputs.push(recorded(output, step.mask));
      return output;
    };
    return this.deliver(this.plan.step, request.id, step.attempt, sendAndKeep, sendCopy);
  }

  /** Asks the reconciler, between two readings. What a function of a workflow file gives is masked already. */
  async hear<Output>(ask: () => Output, mask = (text: string) => text): Promise<Awaited<Output>> {
    const from = await this.read();
    try {
      const output = await ask();
      this.answer = { output: recorded(output, mask) };
      return output;
    } catch (error) {
      this.answer = { error: mask(messageOf(error)) };
      throw error;
    } finally {
      const to = await this.read();
      if (to !== from) this.changedByQuestion ??= { from, to };
    }
  }

  /** The last step of the check's workflow. */
  async turnBack(): Promise<never> {
    this.standing = await this.read();
    await this.plan.meanwhile?.(this).catch((error: Error) => (this.mistake ??= error));
    throw new Failure({ status: 422, detail: 'the check asks for the undo', retryable: false });
  }

  get hasReconciler(): boolean {
    return this.call?.policy.reconciler !== undefined && mayLeaveDoubt(this.call.policy);
  }

  private meet(call: NonNullable<Trial['call']>): void {
    if (this.call && this.call.request.id !== call.request.id)
      this.refuse('the task makes more than one call with an effect: check each in a task of its own');
    this.call = call;
    // The check decides when the effect lands, so the run need not wait for it.
    for (const undo of this.undos()) {
      this.settle ||= undo.settle;
      undo.settle = undefined;
    }
  }

  private sendCopy(run: StepFunction, request: StepRequest, policy: StepPolicy, runId: string): Promise<unknown> {
    const now = Date.now();
    const attempts = { ...noAttempts(request, now), started: 1 };
    const { secrets } = this.setup;
    return new Attempt({ run, runId, request, policy, attempts, now, secrets, onHeartbeat() {} }).make();
  }

  private async deliver(
    delivery: Delivery | undefined,
    id: string,
    attempt: number,
    send: () => unknown,
    sendCopy: () => Promise<unknown>,
  ): Promise<unknown> {
    if (delivery === 'withheld') throw lost(false);
    if (delivery === 'at-once' && attempt === 1) throw lost(true);
    const copy = delivery === 'at-once' && attempt === 2 ? sendCopy() : undefined;
    try {
      const output = await send();
      if (delivery === 'unanswered') throw lost(false);
      if (delivery !== 'again' || this.lostReplies.has(id)) return output;
      this.lostReplies.add(id);
      throw lost(true);
    } finally {
      await copy;
    }
  }
}
