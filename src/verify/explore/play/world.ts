import { stringifyJson } from '../../../core/json-text.ts';
import type { Json } from '../../../core/json.ts';
import { isWithin } from '../../../core/place.ts';
import type { Undo } from '../../../core/state.ts';
import { taskName } from '../../../hosts/run-view.ts';
import type { Case, Samples } from '../read/catalogue.ts';
import type { Outline } from '../read/outline.ts';
import type { Subject } from '../read/subject.ts';
import { type RunChoices, turnName } from './choices.ts';
import type { Facts } from './facts.ts';
import type { Shared } from './shared.ts';
import type { Side } from './side-by-side.ts';
import type { RunEnvironment, SimulatedRun } from './simulated-run.ts';
import type { Happening } from './trace.ts';

const START = Date.UTC(2030, 0, 1);
/** After this many visits a task's samples take turns, so that a loop which waits for another answer gets one. */
const STEADY_VISITS = 2;

export interface Timer {
  run: SimulatedRun;
  id: string;
  duration: number;
  until: number;
}

/**
 * One run and its children in a schedule: their time, their choices and their trace. Runs side by side have a world
 * each, and so a clock each, since one may start or be held up at any time of another's.
 */
export class World implements RunEnvironment {
  now = START;
  isMadeUp: boolean;
  readonly input: Json;
  readonly trace: Happening[] = [];
  readonly runs: SimulatedRun[] = [];
  /** Among several runs, every answer that the others could have changed. */
  readonly heard: string[] = [];
  /** It waits for a lock that another world will never free. */
  isShutOut = false;
  readonly segments: Undo[][] = [];
  private readonly cases: Case[];
  private chosenCase: Case | undefined;
  private readonly visits = new Map<string, number>();

  constructor(
    readonly subject: Subject,
    readonly shared: Shared,
    readonly choices: RunChoices,
    /** Whether to look up where TypeScript code makes each call, which is slow. */
    readonly findsSites: boolean,
    /** Absent if the run is played alone. */
    readonly side: Side | undefined,
  ) {
    const { cases } = subject.catalogue;
    this.cases = side ? cases.filter(({ name }) => name.split('=')[0] === `${side.number}`) : cases;
    const { input, isMadeUp } = side ? this.cases[0]! : this.case;
    this.input = input;
    this.isMadeUp = isMadeUp;
  }

  /** Among several runs it is chosen on first use, since a run whose steps all have fakes guesses nothing. */
  get case(): Case {
    const { cases, choices } = this;
    return (this.chosenCase ??=
      choices.choose(cases.slice(1).map((value) => ({ name: turnName('case', value.name), cost: 'case', value }))) ??
      cases[0]!);
  }

  get playedCase(): Case {
    return this.chosenCase ?? this.cases[0]!;
  }

  get unfinishedRuns(): SimulatedRun[] {
    return this.runs.filter(({ ending }) => !ending);
  }

  /** The earliest first. */
  get timers(): Timer[] {
    const timers: Timer[] = [];
    for (const run of this.unfinishedRuns)
      for (const { entry } of run.execution.operations.values())
        if (entry.t === 'timer') timers.push({ run, id: entry.id, duration: entry.duration, until: entry.until });
    return timers.sort((one, other) => one.until - other.until);
  }

  record(facts: Facts, run: SimulatedRun, outline: Outline): void {
    const happening = Object.assign(facts, { run, outline, time: this.now });
    this.trace.push(happening);
    if (!this.side) return;
    this.shared.trace.push(happening);
    if (!('served' in facts) || !facts.served) return;
    // What only the rules look at counts too, or a schedule that shows a finding could pass for one that does not.
    this.hear({ ...facts.served, result: undefined } as unknown as Json);
  }

  hear(answer: Json): void {
    if (this.side) this.heard.push(`${this.trace.length} ${stringifyJson(answer)}`);
  }

  ownerOf(position: string): SimulatedRun {
    return this.runs.findLast(({ prefix }) => isWithin(position, prefix))!;
  }

  nextTimerAt(): number {
    return this.timers[0]?.until ?? Infinity;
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
}
