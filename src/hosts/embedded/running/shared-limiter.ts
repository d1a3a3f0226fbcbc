import type { AttemptFailure } from '../../../core/attempts.ts';
import { afterOutcome, type AttemptOutcome, type LimiterStatus, outcomeOf, type Usage } from '../../../core/limits.ts';
import type { Dependency } from '../../../core/policy.ts';
import {
  isWaiting,
  requestSlots,
  type SlotRequest,
  UNUSED_SHARED_LIMITER,
  userOf,
} from '../../../core/shared-limits.ts';
import type { Time } from '../../../steps/time.ts';
import type { Agenda, LimiterRow } from '../../../store/rows.ts';
import type { Store } from '../../../store/store.ts';
import type { EffectResult } from '../../../store/writes.ts';
import { Backoff } from '../../shared/backoff.ts';
import { type Limiter, reportBreaker, type Slot } from '../../shared/limiter.ts';
import { WaitQueues } from '../../shared/wait-queue.ts';
import type { Committer } from '../storage/committer.ts';

const FIRST_RETRY = 50;
const LONGEST_RETRY = 2000;

interface Sources {
  store: Store;
  committer: Committer;
  time: Time;
  /** The limiters whose last request failed. */
  failing: Set<SharedLimiter>;
  byName: Map<string, SharedLimiter>;
}

const hasLimits = ({ breaker, concurrency, rate }: Dependency) => (breaker ?? concurrency ?? rate) !== undefined;

/**
 * A limiter whose state is in the store. One request in a group commit gives back all the slots that were released, and
 * asks for one for each waiting step. A request is made only if this process's copy of the row shows a use for it.
 */
class SharedLimiter implements Limiter {
  private version = 0;
  /** The stored state, with `outcomes` applied. */
  private state = UNUSED_SHARED_LIMITER;
  /** The newest row that has been read. It waits while a request is under way, since it may include that request. */
  private latest: LimiterRow | undefined;
  private dependency: Dependency;
  /** When the queue last asked for a slot. A run's clock can be a little ahead of the machine's. */
  private askedAt = 0;
  private wanted = 0;
  private readonly held: Usage = { inFlight: 0, starting: 0, isProbing: false };
  /** The slots under a rate whose attempts still wait for something else. They are not in `held.starting` yet. */
  private reserved = 0;
  private started = { count: 0, at: 0 };
  /** Those that the store does not have yet. */
  private readonly outcomes: AttemptOutcome[] = [];
  /** The slots of the latest answer. Those that the queue does not take at once go back. */
  private granted = { count: 0, isProbe: false };
  private isRequesting = false;
  private readonly backoff = new Backoff(FIRST_RETRY, LONGEST_RETRY);

  constructor(
    private readonly sources: Sources,
    name: string,
    private readonly advanceQueue: () => void,
  ) {
    this.dependency = { name };
  }

  take(dependency: Dependency, now: number): Slot | undefined {
    this.dependency = dependency;
    this.askedAt = now;
    const { granted, held } = this;
    const { open, pausedUntil } = this.state.limiter;
    // An attempt of this process may have opened the breaker, or got a Retry-After, since the slots were granted.
    if (pausedUntil > now || (open && !granted.isProbe)) return undefined;
    if (granted.count > 0) granted.count--;
    else if (open || hasLimits(dependency)) return undefined;
    const isProbe = open !== undefined;
    held.isProbing ||= isProbe;
    held.inFlight++;
    let reserved = dependency.rate ? 1 : 0;
    this.reserved += reserved;
    return {
      start: () => {
        this.reserved -= reserved;
        held.starting += reserved;
        reserved = 0;
      },
      release: (...ending) => {
        this.reserved -= reserved;
        this.release(isProbe, ...ending);
      },
    };
  }

  status(dependency: Dependency, now: number): LimiterStatus {
    return this.predict(dependency, Math.max(this.wanted, 1), now).status;
  }

  request(waiting: number): number {
    this.wanted = waiting;
    this.granted = { count: 0, isProbe: false };
    if (waiting === 0) {
      if (this.hasReport) this.send();
      return 0;
    }
    const { granted, status, hasNewOffer } = this.predict(this.dependency, waiting, this.askedAt);
    // Other processes leave slots only for one that they know to be waiting.
    const mustQueue = !status.unavailable && !isWaiting(this.stored, this.askedAt);
    if (granted > 0 || hasNewOffer || mustQueue || this.hasReport) this.send();
    return granted;
  }

  retire(now: number): boolean {
    const [lastStart = -Infinity] = this.state.limiter.starts.at(-1) ?? [];
    if (this.isRequesting || this.held.inFlight > 0 || this.hasReport || lastStart + this.state.window > now)
      return false;
    this.sources.byName.delete(this.dependency.name);
    return true;
  }

  /** Takes a row that the scheduler has read. */
  update(row: LimiterRow): void {
    if (row.version <= this.version) return;
    this.latest = row;
    if (this.isRequesting) return;
    this.adopt(row);
    this.advanceQueue();
  }

  retry(): void {
    if (this.backoff.isWaiting) return;
    this.sources.failing.delete(this);
    this.advanceQueue();
  }

  private get owner(): string {
    return this.sources.store.session?.owner ?? '';
  }

  /** What the store has of this process. */
  private get stored() {
    return userOf(this.state, this.owner);
  }

  /** Attempts in flight are stored only where they are limited, so the others need no write when they end. */
  private get usage(): Usage {
    const { inFlight, starting, isProbing } = this.held;
    return {
      inFlight: this.dependency.concurrency === undefined ? 0 : inFlight,
      starting: starting + this.reserved,
      isProbing,
    };
  }

  private get hasReport(): boolean {
    const { inFlight, starting, isProbing } = this.usage;
    if (this.outcomes.length + this.started.count + this.held.starting > 0) return true;
    const { stored } = this;
    if (!stored) return inFlight + starting > 0 || isProbing;
    const hasStoppedWaiting = stored.wanted > 0 && this.wanted === 0;
    return (
      stored.inFlight !== inFlight ||
      stored.starting !== starting ||
      stored.isProbing !== isProbing ||
      hasStoppedWaiting
    );
  }

  /** What the store would answer, unless another process has written since. */
  private predict(dependency: Dependency, wanted: number, now: number) {
    const { usage, started } = this;
    return requestSlots(this.state, this.owner, { dependency, now, usage, wanted, started, outcomes: [] });
  }

  private release(isProbe: boolean, dependency: Dependency, failure: AttemptFailure | undefined, now: number): void {
    this.held.inFlight--;
    if (isProbe) this.held.isProbing = false;
    const outcome = outcomeOf(dependency, failure, isProbe, now);
    if (!outcome) return;
    this.outcomes.push(outcome);
    this.state = { ...this.state, limiter: afterOutcome(this.state.limiter, outcome) };
  }

  private adopt({ version, state }: LimiterRow): void {
    this.version = version;
    this.state = { ...state, limiter: this.outcomes.reduce(afterOutcome, state.limiter) };
  }

  private send(): void {
    const { committer, time, failing } = this.sources;
    if (this.isRequesting || failing.has(this)) return;
    this.isRequesting = true;
    let request: SlotRequest;
    let starts: number;
    const build = () => {
      const { dependency, usage, wanted, started } = this;
      const now = Math.max(time.now(), this.askedAt);
      request = { dependency, now, usage, wanted, started, outcomes: [...this.outcomes] };
      starts = this.held.starting;
      return { kind: 'request-slots' as const, request };
    };
    committer.applyLatest(build).then(
      (answer) => this.answered(request, starts, answer),
      () => this.failed(),
    );
  }

  private answered(request: SlotRequest, starts: number, { row, granted }: EffectResult<'request-slots'>): void {
    this.backoff.reset();
    this.outcomes.splice(0, request.outcomes.length);
    // The commit that held the request also recorded these attempts, so they have just started, however long it took.
    this.started = { count: starts, at: this.sources.time.now() };
    this.held.starting -= starts;
    this.granted = { count: granted, isProbe: granted > 0 && row.state.limiter.open !== undefined };
    this.adopt(row);
    if (request.outcomes.length > 0) reportBreaker(request.dependency, row.state.limiter);
    this.endRequest();
  }

  /** Nothing was stored, so the next request reports it all again. The committer has told whoever must know. */
  private failed(): void {
    this.backoff.fail();
    this.sources.failing.add(this);
    this.endRequest();
  }

  private endRequest(): void {
    this.isRequesting = false;
    if (this.latest && this.latest.version > this.version) this.adopt(this.latest);
    this.latest = undefined;
    this.advanceQueue();
  }
}

/** The wait queues whose limits hold across all the processes of the database. */
export class SharedLimiters {
  readonly waitQueues = new WaitQueues((name, advanceQueue) => {
    const limiter = new SharedLimiter(this.sources, name, advanceQueue);
    this.sources.byName.set(name, limiter);
    return limiter;
  });

  private readonly sources: Sources;
  private lastChange: number | undefined;

  constructor(store: Store, committer: Committer, time: Time) {
    this.sources = { store, committer, time, failing: new Set(), byName: new Map() };
  }

  /** Repeats the requests that failed, and reads the rows that have changed, if the agenda shows any. */
  async tick({ lastLimiterChange }: Agenda): Promise<void> {
    const { store, time, failing, byName } = this.sources;
    for (const limiter of failing) limiter.retry();
    if (lastLimiterChange > (this.lastChange ?? 0)) {
      const now = time.now();
      const rows = await (this.lastChange === undefined
        ? store.unavailableLimiters(now)
        : store.changedLimiters(this.lastChange));
      for (const row of rows) {
        const { open, pausedUntil } = row.state.limiter;
        // A step that gives no limits makes no request, so its limiter must know of these beforehand.
        if (open || pausedUntil > now) this.waitQueues.of(row.name);
        byName.get(row.name)?.update(row);
      }
    }
    this.lastChange = lastLimiterChange;
  }
}
