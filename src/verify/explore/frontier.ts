import { countOf, type Turn } from './play/choices.ts';
import type { ExploreBound } from './report.ts';

/** How many results or events in one schedule may be other than the first sample. */
export const MOST_OTHER_SAMPLES = 2;
/**
 * The number of orderings grows fastest. Schedules with more departures than this wait until all faults have been tried
 * on the others.
 */
const EARLY_DEPARTURES = 2;

/** The schedules with one number of faults and of departures from the usual order and samples. */
interface Level {
  faults: number;
  departures: number;
  /** They end with one of several runs' own turns. These come last, since by then most need not be played. */
  isOwn: boolean;
  waiting: { before: Turn[]; last?: Turn }[];
  played: number;
}

const deferral = ({ departures }: Level) => (departures > EARLY_DEPARTURES ? departures : 0);
const inOrder = (one: Level, other: Level) =>
  deferral(one) - deferral(other) ||
  one.faults - other.faults ||
  one.departures - other.departures ||
  Number(one.isOwn) - Number(other.isOwn);

/**
 * The schedules that are known and not played yet. Each extends exactly one shorter schedule, so none comes up twice.
 */
export class Frontier {
  private readonly levels: Level[] = [{ faults: 0, departures: 0, isOwn: false, waiting: [{ before: [] }], played: 0 }];

  constructor(
    private readonly faults: number,
    /** The most schedules that will be played. A level keeps one more, to show that it is unfinished. */
    private readonly most: number,
  ) {}

  next(): Turn[] | undefined {
    const [level] = this.unfinished;
    if (!level) return undefined;
    const { before, last } = level.waiting[level.played++]!;
    return last ? [...before, last] : before;
  }

  extend(before: Turn[], passed: Turn[]): void {
    const [faults, orders, samples, cases] = (['fault', 'order', 'sample', 'case'] as const).map((cost) =>
      countOf(before, cost),
    );
    for (const last of passed) {
      const { cost } = last;
      if ((cost === 'fault' && faults === this.faults) || (cost === 'sample' && samples === MOST_OTHER_SAMPLES))
        continue;
      if (cost === 'case' && cases! > 0) continue;
      const { waiting } = this.levelOf(
        faults! + Number(cost === 'fault'),
        orders! + samples! + Number(cost === 'order' || cost === 'sample'),
        last.run !== undefined,
      );
      if (waiting.length <= this.most) waiting.push({ before, last });
    }
  }

  /** The largest bound within which every schedule has been played. */
  get covered(): Pick<ExploreBound, 'faults' | 'departures' | 'stopped'> {
    const { unfinished } = this;
    const [first] = unfinished;
    if (!first) return { faults: this.faults, stopped: false };
    const faults = deferral(first) > 0 ? this.faults : first.faults - 1;
    const within = unfinished.filter((level) => level.faults <= faults).map(({ departures }) => departures - 1);
    return { faults, stopped: true, ...(within.length > 0 && { departures: Math.min(...within) }) };
  }

  private get unfinished(): Level[] {
    return this.levels.filter(({ waiting, played }) => played < waiting.length);
  }

  private levelOf(faults: number, departures: number, isOwn: boolean): Level {
    const known = this.levels.find(
      (level) => level.faults === faults && level.departures === departures && level.isOwn === isOwn,
    );
    if (known) return known;
    const level = { faults, departures, isOwn, waiting: [], played: 0 };
    this.levels.push(level);
    this.levels.sort(inOrder);
    return level;
  }
}
