import type { StepOutcome, StepRequest } from '../../../core/host.ts';
import { stringifyJson } from '../../../core/json-text.ts';
import { isBuiltInCall } from '../../../core/keys.ts';
import { mayFailWithEffect, type StepPolicy } from '../../../core/policy.ts';
import type { AttemptRecord } from '../../../hosts/journal/entries.ts';
import { applyAttempt, type StepOperation } from '../../../hosts/replay/operations.ts';
import { type AttemptHost, AttemptLoop } from '../../../hosts/shared/attempt-loop.ts';
import type { PermitRequest } from '../../../hosts/shared/permits.ts';
import { NOT_STARTED } from '../../../hosts/shared/wait-queue.ts';
import type { AttemptResult } from '../../../steps/attempt.ts';
import { ROUNDS } from './choices.ts';
import type { Fault, Served } from './facts.ts';
import { endsOfTimeout, timesOut } from './faults.ts';
import { faultyAttempt, REPLY_TIME } from './faulty-attempt.ts';
import { Providers } from './providers.ts';
import type { Services } from './services.ts';
import type { SimulatedRun } from './simulated-run.ts';
import type { World } from './world.ts';

/** An outage ends after this many failed attempts. */
const LONGEST_OUTAGE = 100;
/** A run that has met the same failure this often is taken never to stop. */
export const MOST_REPEATS = 1000;
/** After this many failures, each takes twice as long as the last, so that any time limit is reached. */
export const FAILURES_BEFORE_SLOWING = 10;
const YEAR = 365 * 24 * 3_600_000;

const identities = new WeakMap<StepRequest, string>();
const identityOf = (request: StepRequest) =>
  identities.get(request) ?? identities.set(request, `${request.task}\n${stringifyJson(request.input)}`).get(request)!;

/** What the schedule has decided for an attempt. */
interface Course {
  fault: Fault | undefined;
  served: Served | undefined;
  startedAt: number;
  toldToStop: boolean;
}

/** An attempt whose result the attempt loop has not been given yet. */
interface InFlight {
  course: Course;
  result: AttemptResult;
  endsAt: number;
}

/** The explorer as the host of one step's attempt loop. Permits are never withheld, and nothing is stored. */
class SimulatedStep implements AttemptHost {
  readonly loop: AttemptLoop;
  inFlight: InFlight | undefined;
  outcome: StepOutcome | undefined;
  readonly random = () => 0.5;

  constructor(
    private readonly world: World,
    readonly run: SimulatedRun,
    readonly operation: StepOperation,
    readonly policy: StepPolicy,
  ) {
    this.loop = new AttemptLoop(this, operation.request, policy, operation.attempts);
  }

  now(): number {
    return this.world.now;
  }

  requestPermit(request: PermitRequest): void {
    request.grant({ alone: request.isSuspect, release() {} });
  }

  record(entry: AttemptRecord): void {
    applyAttempt(this.operation, entry);
  }

  // The schedule decides when an attempt or a retry comes, so `Attempts.advance` makes them.
  perform(): void {}
  retry(): void {}

  finish(outcome: StepOutcome): void {
    this.outcome = outcome;
  }
}

/** Takes steps through the hosts' attempt loop, with the faults that the schedule chooses. */
export class SimulatedAttempts {
  isEndless = false;
  readonly providers: Providers;
  private readonly steps = new Map<StepOperation, SimulatedStep>();
  /** The failures that keep coming, by task and input. A streak with no `fault` is of a fake's own errors, or of a key's. */
  private readonly streaks = new Map<string, { count: number; fault?: Fault }>();

  constructor(
    private readonly world: World,
    private readonly services: Services,
  ) {
    this.providers = new Providers(world, services);
  }

  /** When the step can next move on: at its retry, or when an attempt that gets no reply times out. */
  dueAt(operation: StepOperation): number {
    return this.steps.get(operation)?.inFlight?.endsAt ?? operation.retryAt ?? 0;
  }

  /** Whether a cancel must reach the step now. A step with no attempt yet stands for one whose attempt is in flight. */
  awaitsCancel(operation: StepOperation): boolean {
    if (!operation.scope.cancelled) return false;
    const inFlight = this.steps.get(operation)?.inFlight;
    return inFlight ? !inFlight.course.toldToStop : operation.attempts.started > 0;
  }

  /** Makes one attempt, or all those of an outage, and tells the run if the step has an outcome by then. */
  async advance(run: SimulatedRun, operation: StepOperation): Promise<void> {
    const { world, steps } = this;
    const { request, attempts } = operation;
    const step =
      steps.get(operation) ?? new SimulatedStep(world, run, operation, world.subject.steps.policyFor(request));
    steps.set(operation, step);
    do await this.playRound(step);
    while (!step.outcome && !step.inFlight && this.lastingFault(request) && this.isDueBeforeTimers(operation));
    const { outcome, policy } = step;
    if (!outcome) return;
    steps.delete(operation);
    this.providers.stepEnded(run, request, policy, outcome);
    const isEffect = !policy.readOnly && !policy.needsNoUndo;
    run.record({ kind: 'outcome', request, outcome, attempts: attempts.started, isEffect }, request.undoing);
    await run.tell({ t: 'outcome', id: request.id, outcome });
  }

  private isDueBeforeTimers(operation: StepOperation): boolean {
    return this.dueAt(operation) <= this.world.nextTimerAt();
  }

  private async playRound(step: SimulatedStep): Promise<void> {
    const { world } = this;
    const { loop, operation } = step;
    if (this.awaitsCancel(operation)) {
      loop.earlyEnd.cancel(NOT_STARTED.error);
      if (step.inFlight) step.inFlight = await this.enact(step, { ...step.inFlight.course, toldToStop: true });
    }
    if (!step.inFlight) {
      if (!loop.earlyEnd.isRequested) world.passTo(operation.retryAt ?? 0);
      loop.next();
      if (step.outcome) return;
      if (operation.scope.cancelled) loop.earlyEnd.cancel(NOT_STARTED.error);
      step.inFlight = await this.startAttempt(step);
    }
    const { course, result, endsAt } = step.inFlight;
    const { fault } = course;
    // The workflow's timers fire, and may cancel the step, while an attempt waits for its timeout.
    if (fault && timesOut(fault) && !this.isDueBeforeTimers(operation)) return;
    step.inFlight = undefined;
    world.passTo(endsAt);
    if (!('output' in result) && (!fault || fault.lasts)) this.countFailure(operation, fault);
    if ('output' in result && this.streaks.size > 0) this.streaks.delete(identityOf(operation.request));
    loop.attemptEnded(result);
  }

  private async startAttempt(step: SimulatedStep): Promise<InFlight> {
    const { world, services, providers } = this;
    const { run, operation, policy } = step;
    const { request, attempts } = operation;
    const call = { run, request, attempts, policy };
    const toldToStop = operation.scope.cancelled;
    const outline = run.outlineFor(request.undoing);
    const isEffect = !policy.readOnly && !policy.needsNoUndo && !request.undoing && !run.isCommitted;
    if (providers.hasQueued) await providers.land(world.now);
    const lasting = this.lastingFault(request);
    let fault = lasting ?? providers.chooseFault(call, toldToStop);
    if (!lasting && fault?.lasts === 'key') providers.startTrouble(call, fault, isEffect);
    const reaches = !fault || (fault.reaches && !(lasting && services.hasServed(request.keySeed)));
    const served = reaches ? await providers.serve(call) : undefined;
    if (!lasting && fault?.kind === 'silent' && mayFailWithEffect(policy) && !served!.error)
      fault = world.choices.choose(endsOfTimeout(request)) ?? fault;
    // A handler that looks into an error may need more than the explorer knew to put there.
    if (fault && !fault.isDeclared && /\.(?:data|detail|cause)\b/.test(outline.text)) world.isMadeUp = true;

    const inFlight = await this.enact(step, { fault, served, toldToStop, startedAt: world.now });
    const outlastsTimer = inFlight.endsAt > world.nextTimerAt();
    run.record({ kind: 'attempt', request, fault, served, isEffect, toldToStop, outlastsTimer }, request.undoing);
    return inFlight;
  }

  /** Synchronous for an attempt with no fault, which most are. */
  private enact({ run, policy, operation }: SimulatedStep, course: Course): InFlight | Promise<InFlight> {
    const { request, attempts } = operation;
    const { served, toldToStop, startedAt: now } = course;
    const output = served?.output ?? null;
    let { fault } = course;
    // A fake is never told to stop, so its error is acted out again for an attempt that was.
    if (!fault && toldToStop && served!.error)
      fault = { kind: 'fails', error: served!.error, reaches: served!.unknown };
    if (fault) {
      const { secrets } = this.services;
      const setup = { runId: run.info.id, request, policy, attempts, now, secrets, fault, output, toldToStop };
      return faultyAttempt(setup).then(({ result, endsAt }) => ({ course, result, endsAt }));
    }
    // A sample stands for a step that uses its idempotency key.
    const result = served!.result ?? { output, reliesOnKey: request.reliesOnKey ?? !isBuiltInCall(request.step) };
    return { course, result, endsAt: now + REPLY_TIME };
  }

  private streakOf(request: StepRequest) {
    return this.streaks.size > 0 ? this.streaks.get(identityOf(request)) : undefined;
  }

  private lastingFault(request: StepRequest): Fault | undefined {
    return this.providers.troubleWith(request)?.fault ?? this.streakOf(request)?.fault;
  }

  private countFailure({ request, attempts }: StepOperation, fault: Fault | undefined): void {
    const { world } = this;
    const count = (this.streakOf(request)?.count ?? 0) + 1;
    // The provider keeps the faults of a key, so that the same call under a new key does not meet them.
    const isOfKey = fault?.lasts === 'key';
    if ((isOfKey || fault?.lasts === 'long') && count >= LONGEST_OUTAGE) {
      this.streaks.delete(identityOf(request));
      this.providers.endTrouble(request);
    } else this.streaks.set(identityOf(request), { count, fault: isOfKey ? undefined : (fault?.followedBy ?? fault) });
    if (count > ROUNDS && (attempts.started === 1 || !fault)) world.choices.isRepeating = true;
    // A fake that keeps failing may be a poll that is about to succeed, so it keeps its pace for longer.
    const beyond = count - (fault ? FAILURES_BEFORE_SLOWING : MOST_REPEATS / 2);
    if (beyond > 0) world.passTo(world.now + Math.min(1000 * 2 ** beyond, YEAR));
    if (count >= MOST_REPEATS) this.isEndless = true;
  }
}
