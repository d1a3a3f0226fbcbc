import type { CrashMark } from '../../../store/rows.ts';
import type { Store } from '../../../store/store.ts';
import { settled } from '../containment/settled.ts';

/** Bounds the size of a marker, and how many runs one death makes suspects. */
const MOST_IN_A_ROUND = 200;

/** A run's reaction or replay. */
export interface MarkedWork<Result> {
  /** The run's id. */
  id: string;
  mark: CrashMark;
  isSuspect: boolean;
  work(): Promise<Result>;
  /** Called once the work is done, unless it took so long that the lease has lapsed. */
  gotThrough(): Promise<unknown>;
}

interface Waiting extends MarkedWork<unknown> {
  resolve(result: Promise<unknown>): void;
}

/**
 * Runs workflow code under a marker that is a row of the database. Writing that marker takes a round trip, so the runs
 * that are waiting share one round: the marker is set, their code runs, and the marker is cleared. A suspect has a round
 * to itself.
 */
export class MarkedRounds {
  private waiting: Waiting[] = [];
  private current: Waiting[] = [];
  private round: Promise<void> | undefined;
  private heldAttempts: (() => void)[] | undefined;

  constructor(private readonly store: Store) {}

  /** Whether a suspect is having its round. No attempt may start, or a step's crash would be held against the suspect. */
  get holdsAttempts(): boolean {
    return this.heldAttempts !== undefined;
  }

  startAfterRound(start: () => void): void {
    this.heldAttempts!.push(start);
  }

  /** Settles as the work does, once the marker has been cleared. */
  run<Result>(work: MarkedWork<Result>): Promise<Result> {
    return new Promise((resolve) => {
      this.waiting.push({ resolve: resolve as Waiting['resolve'], ...work });
      this.round ??= this.playRound();
    });
  }

  /** Resolves when none of these runs has work that waits for a round, or is in one. */
  async doneWith(ids: string[]): Promise<void> {
    const wanted = new Set(ids);
    const isWanted = ({ id }: Waiting) => wanted.has(id);
    for (await settled(); this.waiting.some(isWanted) || this.current.some(isWanted); await settled()) await this.round;
  }

  /** Like `doneWith`, for the runs that have such work now. */
  async doneWithWaiting(): Promise<void> {
    await Promise.resolve();
    await settled();
    await this.doneWith([...this.waiting, ...this.current].map(({ id }) => id));
  }

  private async playRound(): Promise<void> {
    // Other runs get the chance to join, and steps that have just started first do what they can.
    await Promise.resolve();
    await settled();
    const round = (this.current = this.takeRound());
    const { isSuspect, mark } = round[0]!;
    const { session } = this.store;
    if (isSuspect) this.heldAttempts = [];

    await session?.storedMarker?.write(isSuspect ? { alone: mark } : { together: round.map((one) => one.mark) });
    const results = round.map(async (one) => one.work());
    await Promise.allSettled(results);
    await session?.storedMarker?.write(undefined);
    if (session?.isLive) await Promise.all(round.map((one) => one.gotThrough()));

    const starts = this.heldAttempts ?? [];
    this.heldAttempts = undefined;
    this.current = [];
    this.round = this.waiting.length > 0 ? this.playRound() : undefined;
    for (const [index, one] of round.entries()) one.resolve(results[index]!);
    for (const start of starts) start();
  }

  private takeRound(): Waiting[] {
    if (this.waiting[0]!.isSuspect) return this.waiting.splice(0, 1);
    const round = new Set(this.waiting.filter(({ isSuspect }) => !isSuspect).slice(0, MOST_IN_A_ROUND));
    this.waiting = this.waiting.filter((one) => !round.has(one));
    return [...round];
  }
}
