import { countOf, type Turn } from '../play/choices.ts';
import type { Played } from '../play/trace.ts';
import { judgeUndos } from './broken-undos.ts';
import { judgeEffects } from './effects.ts';
import { judgeEnd } from './endlessness.ts';
import { Evidence } from './evidence.ts';
import { hasSettled, judgeInvariant, judgeRepeats } from './fakes.ts';
import { judgeMistakes } from './mistakes.ts';
import { isIgnored, type Suspicion } from './suspicion.ts';
import { undosIn } from './undos.ts';

/** A suspicion, and the shortest schedule so far that raised it. */
export interface Exhibit {
  suspicion: Suspicion;
  turns: Turn[];
  /** Faults first, then other turns, then whether it does harm, then length. */
  size: number[];
}

/** One broken invariant is one finding, however many ways there are to break it. */
export const identityOf = ({ rule, outline, task, message }: Suspicion): string =>
  rule === 'invariant' ? rule : [rule, outline.workflow.name, task, rule === 'gap' ? message : ''].join('\n');

export const bySize = (one: Exhibit, other: Exhibit): number =>
  one.size.map((part, index) => part - other.size[index]!).find((difference) => difference !== 0) ?? 0;

/** Applies the rules to each schedule, and keeps the shortest that shows each thing. */
export class Judge {
  readonly evidence = new Evidence();
  private readonly exhibits = new Map<string, Exhibit>();

  constructor(private readonly ignore: string[] = []) {}

  async hear(played: Played): Promise<Suspicion[]> {
    const turns = played.choices.taken;
    const faults = countOf(turns, 'fault');
    const undos = undosIn(played.trace);
    this.evidence.add(played, undos, faults);

    const mistakes = judgeMistakes(played);
    const isSpoilt = mistakes.some(({ rule }) => rule === 'gap');
    const found = isSpoilt
      ? mistakes
      : [
          ...mistakes,
          ...judgeRepeats(played),
          ...judgeUndos(played, undos),
          ...judgeEffects(played, undos),
          ...judgeEnd(played),
        ];
    if (played.fakes?.invariant) {
      const isChecked = !isSpoilt && hasSettled(played, found);
      this.evidence.invariant[isChecked ? 'checked' : 'skipped']++;
      if (isChecked) found.push(...(await judgeInvariant(played, found)));
    }

    for (const suspicion of found) {
      const exhibit = {
        suspicion,
        turns,
        size: [faults, turns.length, Number(!!suspicion.isHarmless), played.trace.length],
      };
      // One that needs support must not crowd out one that stands by itself, or another with other grounds.
      const key = identityOf(suspicion) + suspicion.task + (suspicion.holds ? suspicion.message : '');
      const best = this.exhibits.get(key);
      if (!best || bySize(exhibit, best) < 0) this.exhibits.set(key, exhibit);
    }
    return found;
  }

  /** What stands in the light of all the schedules so far, the shortest first. */
  upheld(evidence = this.evidence): Exhibit[] {
    const standing = [...this.exhibits.values()].sort(bySize).flatMap((exhibit) => {
      const { holds, otherwise } = exhibit.suspicion;
      if (holds?.(evidence) ?? true) return [exhibit];
      return otherwise ? [{ ...exhibit, suspicion: otherwise }] : [];
    });
    const seen = new Set<string>();
    // A way to break the invariant that is ignored must not stand in for the others.
    const keyOf = (suspicion: Suspicion) => `${isIgnored(suspicion, this.ignore)} ${identityOf(suspicion)}`;
    return standing.filter(({ suspicion }) => seen.size < seen.add(keyOf(suspicion)).size);
  }
}
