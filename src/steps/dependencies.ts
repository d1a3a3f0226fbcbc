import type { AttemptFailure } from '../core/attempts.ts';
import { toMilliseconds } from '../core/duration.ts';
import type { Dependency } from '../core/policy.ts';
import type { Problem } from '../core/problem.ts';
import { breakerChecked } from './reports.ts';

/** A step that wants to make an attempt. It brings its own clock, since a run's time may be virtual. */
export interface Caller {
  dependency: Dependency;
  failFast: boolean;
  /** When it began to wait, which gives its place in the line even if it has been away. By default it goes last. */
  since?: number;
  now(): number;
  /** Calls back at that time, unless the returned function is called first. */
  wakeAt(time: number, callback: () => void): () => void;
  /** Its turn has come. It must call `leave` when the attempt is over, with the failure if there was one. */
  admit(leave: (failure?: AttemptFailure) => void): void;
  refuse(error: Problem): void;
}

/**
 * The breaker, the limits and the standing Retry-After of one dependency. Callers wait in one line, and only the first
 * watches the clock, so a thousand of them cost no more than one.
 */
export class Gate {
  /** The longest waiting first. */
  private readonly line: Caller[] = [];
  private readonly impatient = new Set<Caller>();
  private stopWatching: (() => void) | undefined;
  private inFlight = 0;
  /** When the latest attempts started, as many as the rate allows. */
  private starts: number[] = [];
  private failuresInARow = 0;
  /** Set while the breaker is open: when it next lets one call through. */
  private probeAt: number | undefined;
  private probing = false;
  private pausedUntil = 0;
  private advancing = false;
  /** The settings that callers last gave. They hold for a caller that leaves them out. */
  private shared: Omit<Dependency, 'name'> = {};

  /** Returns the way to leave the line. */
  join(caller: Caller): () => void {
    this.shared = this.settingsOf(caller);
    this.line.splice(this.countJoinedBy(caller.since ?? Infinity), 0, caller);
    if (caller.failFast) this.impatient.add(caller);
    this.advance();
    return () => {
      if (this.remove(caller)) this.advance();
    };
  }

  /** The earliest time at which the dependency is worth calling again. */
  get availableAt(): number {
    return Math.max(this.pausedUntil, this.probeAt ?? 0);
  }

  /** Whether a caller that fails fast would be refused. */
  isUnavailable(now: number): boolean {
    return this.availableAt > now || this.probing;
  }

  /** Whether a caller at the head of the line would be let in. */
  hasRoom(now: number): boolean {
    return this.turnFor(this.shared) <= now;
  }

  /** How many callers in line have waited since `time`, or longer. */
  countJoinedBy(time: number): number {
    return this.countWhile(({ since = Infinity }) => since <= time);
  }

  /** -1 if the caller is not in line. */
  positionOf(caller: Caller): number {
    const time = caller.since ?? Infinity;
    return this.line.indexOf(
      caller,
      this.countWhile(({ since = Infinity }) => since < time),
    );
  }

  private countWhile(isAhead: (caller: Caller) => boolean): number {
    let [low, high] = [0, this.line.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (isAhead(this.line[middle]!)) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private settingsOf({ dependency }: Caller): Omit<Dependency, 'name'> {
    const { shared } = this;
    const { breaker = shared.breaker, concurrency = shared.concurrency, rate = shared.rate } = dependency;
    return { breaker, concurrency, rate };
  }

  private remove(caller: Caller): boolean {
    this.impatient.delete(caller);
    const position = this.positionOf(caller);
    if (position >= 0) this.line.splice(position, 1);
    return position >= 0;
  }

  private advance(): void {
    // A caller that is admitted or refused may join or leave from inside its callback.
    if (this.advancing) return;
    this.advancing = true;
    this.stopWatching?.();
    this.stopWatching = undefined;
    for (let caller = this.line[0]; caller; caller = this.line[0]) {
      const turnAt = this.turnFor(this.settingsOf(caller));
      if (turnAt <= caller.now()) this.admit(caller);
      else if (!this.refuseIfUnavailable(caller)) {
        if (turnAt < Infinity) this.stopWatching = caller.wakeAt(turnAt, () => this.advance());
        break;
      }
    }
    for (const caller of this.impatient) if (!this.refuseIfUnavailable(caller)) break;
    this.advancing = false;
  }

  /** Infinity when it depends on an attempt that is in flight. */
  private turnFor({ concurrency = Infinity, rate }: Omit<Dependency, 'name'>): number {
    if (this.probing || this.inFlight >= concurrency) return Infinity;
    const oldest = rate && this.starts.at(-rate.count);
    return Math.max(this.availableAt, rate && oldest !== undefined ? oldest + rate.per : 0);
  }

  private refuseIfUnavailable(caller: Caller): boolean {
    const now = caller.now();
    if (!caller.failFast || !this.isUnavailable(now)) return false;
    const left = this.availableAt - now;
    this.remove(caller);
    const reason = this.probeAt === undefined ? 'asked callers to wait' : 'is failing, and its breaker is open';
    caller.refuse({
      type: 'urn:unwind:error:unavailable',
      status: 503,
      title: 'Dependency Unavailable',
      detail: `${caller.dependency.name} ${reason}`,
      ...(left > 0 && { retryAfter: `${left}ms` }),
    });
    return true;
  }

  private admit(caller: Caller): void {
    const { rate } = this.settingsOf(caller);
    const isProbe = this.probeAt !== undefined;
    this.remove(caller);
    this.inFlight++;
    this.probing = isProbe;
    if (rate && this.starts.push(caller.now()) > 2 * rate.count) this.starts = this.starts.slice(-rate.count);
    caller.admit((failure) => {
      this.inFlight--;
      if (isProbe) this.probing = false;
      this.learn(caller, failure, isProbe);
      this.advance();
    });
  }

  private learn(caller: Caller, failure: AttemptFailure | undefined, wasProbe: boolean): void {
    if (failure && (failure.how !== 'failed' || failure.error.benign)) return;
    const { retryAfter, retryable } = failure?.error ?? {};
    if (retryAfter !== undefined)
      this.pausedUntil = Math.max(this.pausedUntil, caller.now() + toMilliseconds(retryAfter));
    // An attempt from before the breaker opened says nothing about now.
    if (this.probeAt !== undefined && !wasProbe) return;
    // A refusal, such as a declined card, is the answer of a service that works.
    this.failuresInARow = !failure || retryable === false ? 0 : this.failuresInARow + 1;
    const { breaker } = this.settingsOf(caller);
    this.probeAt = breaker && this.failuresInARow >= breaker.failures ? caller.now() + breaker.cooldown : undefined;
    if (breaker && breakerChecked.hasSubscribers)
      breakerChecked.publish({ dependency: caller.dependency.name, probeAt: this.probeAt });
  }
}

/** The gates of a process, by the names of their dependencies. */
export class Dependencies {
  private readonly gates = new Map<string, Gate>();

  gate(name: string): Gate {
    if (!this.gates.has(name)) this.gates.set(name, new Gate());
    return this.gates.get(name)!;
  }
}
