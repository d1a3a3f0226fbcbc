import type { Turn } from './play/choices.ts';
import { nameOfPosition, type Position } from './play/positions.ts';
import { StateReader } from './play/state-reader.ts';
import type { Played } from './play/trace.ts';

interface Arrival {
  position: Position;
  name: string;
  /** How many turns the schedule had passed by when it came there. */
  passed: number;
}

/** Follows one schedule of several runs from its last turn, up to a position that an earlier schedule has been in. */
export class Visit {
  readonly arrivals: Arrival[] = [];
  /** Whether the last of the arrivals is at such a position. */
  isOver = false;

  constructor(
    readonly reader: StateReader,
    private readonly outcomes: ReadonlyMap<string, string>,
  ) {}

  reach(position: Position, passed: number): void {
    const name = nameOfPosition(position);
    this.arrivals.push({ position, name, passed });
    this.isOver = this.outcomes.has(name);
  }
}

/** What a run's own turn, such as a fault, does to that run before its next call of a fake. */
interface Detour {
  digest: string;
  /** The further turns that it passes by on the way. */
  passed: Turn[];
}

const detourName = ({ id, run }: Turn, { runs }: Position) => `${id} ${runs[run! - 1]}`;

/**
 * Skips orders that cannot differ. Where two schedules come to the same position, only the first is varied from there
 * on. A schedule that is sure to come to a known position is not played at all.
 */
export class Reduction {
  /** Positions leave out something that matters, so no order may be skipped. */
  isUnfit = false;
  private readonly reader = new StateReader();
  /** For each position, how the usual course from there ends. */
  private readonly outcomes = new Map<string, string>();
  /** How many collections had been listed when the first of these positions was noted. */
  private listed = 0;
  /** For a run's own turn, the next position of the schedule that passed it by. */
  private readonly without = new WeakMap<Turn, Position>();
  /** By the turn, and the digest that its run has without it. They hold wherever the other runs are. */
  private readonly detours = new Map<string, Detour>();

  visit(): Visit {
    return new Visit(this.reader, this.outcomes);
  }

  /** The turns to try after a schedule, if they are known without playing it. */
  foresee(turns: Turn[]): Turn[] | undefined {
    const last = turns.at(-1);
    const usual = last && this.without.get(last);
    const detour = usual && this.detours.get(detourName(last, usual));
    if (!detour) return undefined;
    const position = { ...usual, runs: usual.runs.with(last.run! - 1, detour.digest) };
    if (!this.outcomes.has(nameOfPosition(position))) return undefined;
    const passed = detour.passed.map((turn) => ({ ...turn }));
    for (const turn of passed) this.without.set(turn, position);
    return passed;
  }

  /**
   * The turns of a schedule that lead somewhere new. Undefined if the schedule has shown that positions were taken for
   * the same which are not, so that the search must begin again.
   */
  turnsToTry(turns: Turn[], { arrivals, isOver }: Visit, played: Played, isBroken: boolean): Turn[] | undefined {
    const { reader, outcomes } = this;
    if (reader.listed.size > this.listed) {
      this.listed = reader.listed.size;
      outcomes.clear();
      return undefined;
    }
    const outcome = `${played.position} ${isBroken}`;
    const end = arrivals.at(-1)!;
    this.isUnfit = end.position.isPartial || (isOver && outcomes.get(end.name) !== outcome);
    if (this.isUnfit) return undefined;
    for (const { name } of arrivals) outcomes.set(name, outcome);
    this.learnDetours(turns.at(-1), arrivals, played.choices.passed);
    return played.choices.passed.slice(0, end.passed);
  }

  private learnDetours(last: Turn | undefined, arrivals: Arrival[], passed: Turn[]): void {
    const usual = last && this.without.get(last);
    const first = arrivals[0]!;
    if (usual && first.position.sharesOnlyFakes) {
      // Before the very first position, the later runs pass by turns too, which are no part of this run's detour.
      const own = passed.slice(0, first.passed);
      if (own.every(({ run }) => run === last.run))
        this.detours.set(detourName(last, usual), { digest: first.position.runs[last.run! - 1]!, passed: own });
    }
    for (const [index, { position, passed: count }] of arrivals.entries())
      for (const turn of passed.slice(arrivals[index - 1]?.passed ?? 0, count))
        if (turn.run !== undefined && position.sharesOnlyFakes) this.without.set(turn, position);
  }
}
