import { countOf, type Turn } from '../play/choices.ts';
import type { Played } from '../play/trace.ts';
import { judgeUndos } from './broken-undos.ts';
import { judgeEffects } from './effects.ts';
import { judgeEnd } from './endlessness.ts';
import { Evidence } from './evidence.ts';
import { hasSettled, judgeInvariant, judgeRepeats } from './fakes.ts';
import { judgeMistakes } from './mistakes.ts';
import { isHandedOver, judgeProviders } from './providers.ts';
import { type Candidate, isIgnored } from './candidate.ts';
import { judgeSecondCalls } from './second-calls.ts';
import { undosIn } from './undos.ts';

/** A candidate finding, and the shortest schedule so far that shows it. */
export interface Counterexample {
  candidate: Candidate;
  turns: Turn[];
  /** For sorting: the number of faults, the number of choices, whether it is harmless, and the length of the trace. */
  size: number[];
}

/** One broken invariant is one finding, however many ways there are to break it. */
export const identityOf = ({ rule, outline, task, message }: Candidate): string =>
  rule === 'invariant' ? rule : [rule, outline.workflow.name, task, rule === 'gap' ? message : ''].join('\n');

const bySize = (one: Counterexample, other: Counterexample): number =>
  one.size.map((part, index) => part - other.size[index]!).find((difference) => difference !== 0) ?? 0;

/** Applies the rules to each schedule, and keeps the shortest schedule for each finding. */
export class Judge {
  readonly evidence = new Evidence();
  private readonly counterexamples = new Map<string, Counterexample>();

  constructor(private readonly ignore: string[] = []) {}

  async check(played: Played): Promise<Candidate[]> {
    const turns = played.choices.taken;
    const faults = countOf(turns, 'fault');
    const sides = (played.sides ?? [played]).map((side) => this.judgeRun(side, faults));
    const found = sides.flatMap((side) => side.found);
    if (played.fakes?.invariant) {
      const isChecked = sides.every(({ isSettled }) => isSettled);
      this.evidence.invariant[isChecked ? 'checked' : 'skipped']++;
      if (isChecked) found.push(...(await judgeInvariant(played, found)));
    }

    for (const candidate of found) {
      const counterexample = {
        candidate,
        turns,
        size: [faults, turns.length, Number(!!candidate.isHarmless), played.trace.length],
      };
      // A candidate that needs confirming must not displace one that does not, or one with another message.
      const key = identityOf(candidate) + candidate.task + (candidate.isConfirmed ? candidate.message : '');
      const best = this.counterexamples.get(key);
      if (!best || bySize(counterexample, best) < 0) this.counterexamples.set(key, counterexample);
    }
    return found;
  }

  /** Applies every rule but the invariant to one run and its children. */
  private judgeRun(played: Played, faults: number): { found: Candidate[]; isSettled: boolean } {
    const undos = undosIn(played.trace);
    this.evidence.add(played, undos, faults);
    const mistakes = judgeMistakes(played);
    if (mistakes.some(({ rule }) => rule === 'gap')) return { found: mistakes, isSettled: false };
    const found = [
      ...mistakes,
      ...judgeRepeats(played),
      ...judgeUndos(played, undos),
      ...judgeSecondCalls(played, undos),
      ...judgeEffects(played, undos).filter((one) => !isHandedOver(one, played)),
      ...judgeProviders(played, undos),
      ...judgeEnd(played),
    ];
    return { found, isSettled: hasSettled(played, found) };
  }

  /** The counterexamples that the evidence of all schedules confirms, shortest first. */
  confirmed(evidence = this.evidence): Counterexample[] {
    const confirmed = [...this.counterexamples.values()].sort(bySize).flatMap((counterexample) => {
      const { isConfirmed, otherwise } = counterexample.candidate;
      if (isConfirmed?.(evidence) ?? true) return [counterexample];
      return otherwise ? [{ ...counterexample, candidate: otherwise }] : [];
    });
    const seen = new Set<string>();
    // An ignored way to break the invariant must not hide the others.
    const keyOf = (candidate: Candidate) => `${isIgnored(candidate, this.ignore)} ${identityOf(candidate)}`;
    return confirmed.filter(({ candidate }) => seen.size < seen.add(keyOf(candidate)).size);
  }
}
