import type { Time } from './time.ts';

/** How long a suspect waits for other attempts to end, and how long others then wait for the suspect. */
const LONGEST_HOLD = 10_000;

interface Entrant {
  suspect: boolean;
  admit(alone: boolean, leave: () => void): void;
}

/** Runs a step that was in flight at several crashes on its own, to tell whether it causes them or only stood by. */
export class Isolation {
  private readonly suspects = new Set<Entrant>();
  private readonly others = new Set<Entrant>();
  private readonly sharedTurn = { alone: false, end: () => this.leave() } as const;
  private inFlight = 0;
  private isolated: Entrant | undefined;
  private cancelHold: (() => void) | undefined;

  constructor(private readonly time: Time) {}

  /** Lets an attempt that is no suspect in at once, if nobody is waiting to run alone. It must `end` its turn. */
  tryEnter(): { alone: false; end(): void } | undefined {
    if (this.isolated || this.suspects.size > 0) return undefined;
    this.inFlight++;
    return this.sharedTurn;
  }

  private leave(): void {
    this.inFlight--;
    if (this.suspects.size > 0) this.advance();
  }

  /** Returns the way to stop waiting. */
  enter(entrant: Entrant): () => void {
    const line = entrant.suspect ? this.suspects : this.others;
    line.add(entrant);
    this.advance();
    return () => {
      if (line.delete(entrant)) this.advance();
    };
  }

  private advance(outOfPatience = false): void {
    if (this.isolated) return;
    const [suspect] = this.suspects;
    if (suspect && this.inFlight > 0 && !outOfPatience) {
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
    entrant.admit(this.inFlight++ === 0 && entrant.suspect, () => {
      this.leave();
      if (this.isolated === entrant) this.endIsolation();
    });
  }
}
