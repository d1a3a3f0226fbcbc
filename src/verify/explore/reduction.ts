import type { Turn } from './play/choices.ts';
import type { Comparison } from './play/positions.ts';
import type { Played } from './play/trace.ts';

/** Follows one schedule of several runs, up to the first position that an earlier schedule has been in. */
export class Visit {
  readonly fresh: string[] = [];
  /** `passed` is how many turns the schedule had passed by when it came there. */
  known: { position: string; passed: number } | undefined;

  constructor(
    readonly comparison: Comparison,
    private readonly outcomes: ReadonlyMap<string, string>,
  ) {}

  reach(position: string, passed: number): void {
    if (this.outcomes.has(position)) this.known = { position, passed };
    else this.fresh.push(position);
  }
}

/**
 * Skips orders that cannot differ. Where two schedules come to the same position, only the first is varied from there
 * on.
 */
export class Reduction {
  /** For each position, how the usual course from there ends. */
  private readonly outcomes = new Map<string, string>();

  constructor(readonly comparison: Comparison) {}

  visit(): Visit {
    return new Visit(this.comparison, this.outcomes);
  }

  /**
   * The turns of a schedule that lead somewhere new. Undefined if it ended otherwise than an earlier schedule did from
   * the same position, which proves that positions leave out something that matters to the fakes.
   */
  turnsToTry({ fresh, known }: Visit, { choices, position }: Played, isBroken: boolean): Turn[] | undefined {
    const outcome = `${position} ${isBroken}`;
    if (known && this.outcomes.get(known.position) !== outcome) return undefined;
    for (const one of fresh) this.outcomes.set(one, outcome);
    return choices.passed.slice(0, known?.passed);
  }
}
