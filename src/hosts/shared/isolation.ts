import type { Time } from '../../steps/time.ts';

/** How long a suspect waits for other attempts to end, and how long others then wait for the suspect. */
const LONGEST_HOLD = 10_000;

interface Entrant {
  isSuspect: boolean;
  admit(alone: boolean, leave: () => void): void;
}

/** Runs a suspect, a step that was in flight at several crashes, on its own, to tell whether it causes the crashes. */
export class Isolation {
  private readonly suspects = new Set<Entrant>();
  private readonly others = new Set<Entrant>();
  private readonly sharedPermit = { alone: false, release: () => this.leave() } as const;
  private inFlight = 0;
  private isolated: Entrant | undefined;
  private cancelHold: (() => void) | undefined;

  constructor(
    private readonly time: Time,
    /** Resolves once a crash can no longer lose the results of the attempts that have ended. */
    private readonly resultsStored: () => Promise<unknown>,
  ) {}

  /** A permit at once for an attempt that is not a suspect, unless a suspect is running or waiting to run alone. */
  tryEnter(): { alone: false; release(): void } | undefined {
    if (this.isolated || this.suspects.size > 0) return undefined;
    this.inFlight++;
    return this.sharedPermit;
  }

  /**
   * Around a suspect, an attempt counts as in flight until its result is stored. Otherwise the next attempt could kill the
   * process first, and one that ran alone and succeeded would be blamed for that.
   */
  private leave(entrant?: Entrant): void {
    if (!this.isolated && this.suspects.size === 0) return void this.inFlight--;
    const left = () => {
      this.inFlight--;
      if (entrant && this.isolated === entrant) this.endIsolation();
      else this.advance();
    };
    this.resultsStored().then(left, left);
  }

  /** Returns the way to stop waiting. */
  enter(entrant: Entrant): () => void {
    const queue = entrant.isSuspect ? this.suspects : this.others;
    queue.add(entrant);
    this.advance();
    return () => {
      if (queue.delete(entrant)) this.advance();
    };
  }

  private advance(hasWaitedEnough = false): void {
    if (this.isolated) return;
    const [suspect] = this.suspects;
    if (suspect && this.inFlight > 0 && !hasWaitedEnough) {
      this.cancelHold ??= this.time.setTimeout(() => this.advance(true), LONGEST_HOLD);
      return;
    }
    this.cancelHold?.();
    this.cancelHold = undefined;
    if (suspect) {
      this.suspects.delete(suspect);
      this.isolated = suspect;
      this.cancelHold = this.time.setTimeout(() => this.endIsolation(), LONGEST_HOLD);
      return this.admit(suspect);
    }
    for (const entrant of this.others) if (this.others.delete(entrant)) this.admit(entrant);
  }

  private endIsolation(): void {
    this.cancelHold?.();
    this.isolated = this.cancelHold = undefined;
    this.advance();
  }

  private admit(entrant: Entrant): void {
    entrant.admit(this.inFlight++ === 0 && entrant.isSuspect, () => this.leave(entrant));
  }
}
