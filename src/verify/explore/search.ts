import { setImmediate } from 'node:timers/promises';
import { EngineError } from '../../core/engine-error.ts';
import { fractionOf } from '../../core/keys.ts';
import { Frontier } from './frontier.ts';
import { identityOf, Judge } from './judge/judge.ts';
import { DEFAULTS } from './options.ts';
import { countOf, tokenOf, type Turn } from './play/choices.ts';
import type { Played } from './play/trace.ts';
import { play } from './play/play.ts';
import type { Subject } from './read/subject.ts';
import { Reduction, type Visit } from './reduction.ts';
import type { ExploreBound } from './report.ts';

/** Long schedules use up `maxSchedules` sooner: each counts once for this many tasks, attempts and timers. */
const USUAL_LENGTH = 200;
/** A schedule that need not be played counts for this much, so that the frontier has a limit. */
const FORESEEN_EFFORT = 1 / 4;
/** In a schedule that does not end, only this many of its first choices are varied. */
const TURNS_WHEN_CUT = 30;
/** Random schedules have up to this many faults more than the bound. */
const EXTRA_FAULTS = 3;
const SCHEDULES_PER_YIELD = 100;

const idsOf = (turns: Turn[]) => turns.map(({ id }) => id);

/** Plays every schedule within the bound, fewest faults first, and then random ones. */
export class Search {
  readonly judge: Judge;
  schedules = 0;
  private effort = 0;
  private readonly limits: typeof DEFAULTS;

  constructor(private readonly subject: Subject) {
    const { options } = subject;
    this.judge = new Judge(options.ignore);
    const given = Object.entries(DEFAULTS).map(([name, usual]) => [
      name,
      options[name as keyof typeof DEFAULTS] ?? usual,
    ]);
    this.limits = Object.fromEntries(given) as typeof DEFAULTS;
  }

  async run(): Promise<ExploreBound> {
    const searched = await this.cover();
    const random = await this.walkRandomly(searched.faults);
    await this.shrink(searched.faults);
    return { ...searched, random, seed: this.limits.seed };
  }

  /** With several runs, orders that cannot differ are skipped, unless the fakes' state does not show which those are. */
  private async cover() {
    const { runs } = this.limits;
    if (runs === 1) return (await this.enumerate())!;
    const { call, fakes } = this.subject.options;
    const isComparable = !call?.length && (await fakes!())?.state !== undefined;
    for (const reduction = new Reduction(); isComparable && !reduction.isUnfit;) {
      const covered = await this.enumerate(reduction);
      if (covered) return { ...covered, runs };
    }
    return { ...(await this.enumerate())!, runs, isUnreduced: true as const };
  }

  /** Undefined if the search must begin again, since the reduction has learnt more about the fakes. */
  private async enumerate(reduction?: Reduction) {
    const { faults, maxSchedules } = this.limits;
    const frontier = new Frontier(faults, reduction ? maxSchedules / FORESEEN_EFFORT : maxSchedules);
    for (let turns; this.effort < maxSchedules && (turns = frontier.next());) {
      const foreseen = reduction?.foresee(turns);
      if (foreseen) {
        this.effort += FORESEEN_EFFORT;
        frontier.extend(turns, foreseen);
        continue;
      }
      const visit = reduction?.visit();
      const played = await this.play(turns, visit);
      const { taken, passed } = played.choices;
      if (taken.length < turns.length) {
        throw new EngineError(
          'invalid',
          `the schedule ${tokenOf(turns)} went differently the second time: the workflow and its fakes must not depend on the clock, on chance, or on state that fakes() does not make afresh`,
        );
      }
      const isBroken = (await this.check(played)).some(({ rule }) => rule === 'invariant');
      const toTry = reduction ? reduction.turnsToTry(turns, visit!, played, isBroken) : passed;
      if (!toTry) return undefined;
      frontier.extend(turns, played.end === 'cut' ? toTry.slice(0, TURNS_WHEN_CUT) : toTry);
    }
    return frontier.covered;
  }

  /**
   * Each walk adds one random choice after another. Its schedules count once they have more faults than were searched
   * in full.
   */
  private async walkRandomly(searched: number): Promise<number> {
    const { random, seed, faults } = this.limits;
    const seen = new Set<string>();
    const allowance = this.effort + random * (faults + EXTRA_FAULTS) * 2;
    let turns: Turn[] = [];
    for (let draw = 0; seen.size < random && this.effort < allowance; draw++) {
      const played = await this.play(turns);
      const { taken, passed } = played.choices;
      const count = countOf(taken, 'fault');
      if (count > searched && !seen.has(tokenOf(taken))) {
        seen.add(tokenOf(taken));
        await this.check(played);
      }
      const next = count < faults + EXTRA_FAULTS && passed[Math.floor(fractionOf(`${seed}:${draw}`) * passed.length)];
      turns = next ? [...taken, next] : [];
    }
    return seen.size;
  }

  /** Shrinks each counterexample from a random schedule until no choice can be removed. */
  private async shrink(searched: number): Promise<void> {
    for (const { candidate, turns: found } of this.judge.confirmed()) {
      let turns = countOf(found, 'fault') > searched + 1 ? found : [];
      for (let index = 0; index < turns.length; index++) {
        const played = await this.play(turns.toSpliced(index, 1));
        if (!(await this.check(played)).some((other) => identityOf(other) === identityOf(candidate))) continue;
        turns = played.choices.taken;
        index = -1;
      }
    }
  }

  private async play(turns: Turn[], visit?: Visit): Promise<Played> {
    const played = await play(this.subject, idsOf(turns), false, visit);
    this.effort += Math.max(1, played.trace.length / USUAL_LENGTH);
    return played;
  }

  private async check(played: Played) {
    const found = await this.judge.check(played);
    if (++this.schedules % SCHEDULES_PER_YIELD === 0) {
      const findings = this.judge.confirmed().filter(({ candidate }) => candidate.rule !== 'gap').length;
      const faults = countOf(played.choices.taken, 'fault');
      this.subject.options.onProgress?.({ schedules: this.schedules, faults, findings });
      // Schedules run on promises alone, and would keep timers and signals waiting.
      await setImmediate();
    }
    return found;
  }
}
