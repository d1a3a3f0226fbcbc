import { randomUUID } from 'node:crypto';
import type { Json } from '../../../core/json.ts';
import { isWithin } from '../../../core/place.ts';
import type { Undo } from '../../../core/state.ts';
import { taskName } from '../../../hosts/run-view.ts';
import { checkFakes, type Fakes } from '../options.ts';
import type { Case, Samples } from '../read/catalogue.ts';
import type { Subject } from '../read/subject.ts';
import { Attempts } from './attempts.ts';
import { BusinessKeys } from './business-keys.ts';
import { Choices, turnName } from './choices.ts';
import { Events } from './events.ts';
import { makeForcedMove } from './forced-moves.ts';
import { makeMove, timersOf } from './moves.ts';
import { Services } from './services.ts';
import { SimulatedRun } from './simulated-run.ts';
import type { End, Happening, Played } from './trace.ts';

/** Tasks, attempts and timers together. */
const LONGEST_SCHEDULE = 20_000;
/** For a workflow that does not end even when all goes well, and would otherwise take minutes to search. */
const SHORT_SCHEDULE = 500;
const START = Date.UTC(2030, 0, 1);
/** After this many visits a task's samples take turns, so that a loop which waits for another answer gets one. */
const STEADY_VISITS = 2;

/** Everything around a run for the length of one schedule: time, services, events and children. */
export class World {
  now = START;
  isMadeUp: boolean;
  readonly case: Case;
  readonly trace: Happening[] = [];
  readonly runs: SimulatedRun[] = [];
  readonly businessKeys = new BusinessKeys();
  readonly segments: Undo[][] = [];
  readonly events = new Events(this);
  readonly attempts: Attempts;
  private readonly visits = new Map<string, number>();

  constructor(
    readonly subject: Subject,
    readonly choices: Choices,
    fakes: Fakes | undefined,
    /** Whether to look up where TypeScript code makes each call, which is slow. */
    readonly findsSites: boolean,
  ) {
    const [usual, ...others] = subject.catalogue.cases;
    this.case =
      choices.choose(others.map((value) => ({ name: turnName('case', value.name), cost: 'case', value }))) ?? usual!;
    this.isMadeUp = this.case.isMadeUp;
    this.attempts = new Attempts(this, new Services(this, fakes));
  }

  /** The run that a position was made in. */
  ownerOf(position: string): SimulatedRun {
    return this.runs.findLast(({ prefix }) => isWithin(position, prefix))!;
  }

  nextTimerAt(): number {
    return timersOf(this)[0]?.until ?? Infinity;
  }

  /** Lets time pass, but not beyond a timer, which has to fire first. */
  passTo(time: number): number {
    if (time > this.now) this.now = Math.max(this.now, Math.min(time, this.nextTimerAt()));
    return this.now;
  }

  /** Picks one of the samples for a step's result or an event: the first, unless the schedule says otherwise. */
  sample(task: string, samplesFor: (contrary: boolean) => Samples[]) {
    const visit = this.visits.get(task) ?? 0;
    this.visits.set(task, visit + 1);
    const turn = Math.max(0, visit + 1 - STEADY_VISITS);
    const samples = samplesFor(turn % 2 === 1);
    const isOwn = !samples.some(({ isMadeUp }) => isMadeUp);
    this.isMadeUp ||= !isOwn;
    const all: Json[] = samples.length === 1 ? samples[0]!.values : samples.flatMap(({ values }) => values);
    if (all.length === 1) return { value: all[0]!, isOther: false, isOwn, all };
    const usual = turn % all.length;
    const others = [...all.keys()].filter((index) => index !== usual);
    const index = this.choices.choose(
      others.map((value) => ({ name: turnName('sample', `${taskName(task)}=${value + 1}`), cost: 'sample', value })),
    );
    return { value: all[index ?? usual]!, isOther: (index ?? usual) > 0, isOwn, all };
  }

  async playOut(): Promise<End> {
    const { root, options } = this.subject;
    const { name: workflow, pinned } = root.workflow;
    // A real service remembers keys from one schedule to the next.
    const nonce = options.call?.length ? randomUUID() : 'explore';
    const info = { id: 'explore', workflow, nonce, input: this.case.input, startedAt: START, definition: pinned?.hash };
    const run = new SimulatedRun(this, root, info);
    this.runs.push(run);
    await run.begin();
    for (let moves = 0; !run.ending; moves++) {
      if (this.runs.some(({ execution }) => execution.hasBug)) return 'bug';
      if (this.attempts.isEndless) return 'endless';
      const isShort = this.subject.goesOnForEver && !this.choices.isRepeating && !run.state.failing;
      if (Math.max(moves, this.trace.length) > (isShort ? SHORT_SCHEDULE : LONGEST_SCHEDULE)) return 'cut';
      const move = this.nextForcedMove() ?? makeMove(this);
      if (!move) return this.runs.some(({ state }) => state.incidents.some(({ holds }) => holds)) ? 'held' : 'stalled';
      await move;
    }
    return 'ended';
  }

  private nextForcedMove(): Promise<void> | undefined {
    for (const run of this.runs) {
      const move = makeForcedMove(this, run);
      if (move) return move;
    }
    return undefined;
  }
}

/** Plays the schedule that takes these turns, as far as they come up, and the usual course everywhere else. */
export async function play(subject: Subject, turns: string[], findsSites = false): Promise<Played> {
  const fakes = await subject.options.fakes?.();
  if (subject.options.fakes) checkFakes(fakes!);
  const choices = new Choices(new Set(turns));
  const world = new World(subject, choices, fakes, findsSites);
  const end = await world.playOut();
  const { trace, runs, isMadeUp } = world;
  return { end, trace, runs, choices, case: world.case, fakes, isMadeUp };
}
