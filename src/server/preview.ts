import { EngineError } from '../core/engine-error.ts';
import { chainOf, type Problem } from '../core/problem.ts';
import type { Engine } from '../engine/engine.ts';
import { describeProblem } from '../hosts/run-view.ts';
import type { RepairPreview } from './api.ts';
import { troublesIn } from './troubles.ts';

const RUNS_AT_ONCE = 25;

/** Words with a digit, which amounts and most ids have, ids such as `ch_AbCd`, and mail addresses. */
const isParticular = (word: string) => /[\d@]|^[a-z]+_.*[A-Z]/.test(word);

/** An error's text, without what is particular to one run. */
const wordingOf = (error: Problem) =>
  chainOf(error)
    .flatMap(({ detail, title }) => (detail ?? title ?? '').match(/[\p{L}\p{N}_@.-]+/gu) ?? [])
    .filter((word) => !isParticular(word))
    .join(' ');

/** What a repair aimed at `cause` would reach in these runs. It reads their errors' text, which no index may hold. */
export async function previewRepair(engine: Engine, ids: string[], cause: string): Promise<RepairPreview> {
  const errors = new Map<string, RepairPreview['errors'][number]>();
  const gone = [];
  const troublesOf = (id: string) =>
    troublesIn(engine, id, cause).catch((error: unknown) => {
      if (error instanceof EngineError && (error.code === 'not-found' || error.code === 'removed')) return [];
      throw error;
    });
  for (let from = 0; from < ids.length; from += RUNS_AT_ONCE) {
    const batch = ids.slice(from, from + RUNS_AT_ONCE);
    for (const [index, troubles] of (await Promise.all(batch.map(troublesOf))).entries()) {
      if (troubles.length === 0) {
        gone.push(batch[index]!);
        continue;
      }
      // A run is repaired as a whole, so one with several wordings is set apart from the runs that have only one of them.
      const wordings = new Map(troubles.map(({ error }) => [wordingOf(error), error]));
      const key = [...wordings.keys()].sort().join('\n');
      const alike = errors.get(key) ?? {
        examples: Array.from(wordings.values(), describeProblem),
        runs: [],
        targets: 0,
      };
      alike.runs.push(batch[index]!);
      alike.targets += troubles.length;
      errors.set(key, alike);
    }
  }
  return { errors: [...errors.values()].sort((one, other) => other.runs.length - one.runs.length), gone };
}
