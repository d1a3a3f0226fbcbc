import { z } from 'zod';
import type { Json, JsonObject } from '../../core/json.ts';
import { type Branch, runAll, runFirst } from '../../core/parallel.ts';
import { compileList } from '../compile/list.ts';
import { anything, fields, task } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import { listFrame, runList } from '../interpret/list.ts';
import type { TaskBody } from '../interpret/task.ts';

export const forkShape = z.lazy(() => task({ fork: fields({ branches: anything, compete: z.boolean().optional() }) }));

/**
 * Gives the branches' outputs in declared order; a branch that fails stops the others. With `compete` it gives the first
 * success, and undoes the rest.
 */
export function compileFork(site: Site, written: JsonObject, { pointer }: { pointer: string }): TaskBody {
  const { branches, compete } = site.check(forkShape, written).fork;
  const tasks = compileList(site.at('fork', 'branches'), `${pointer}/fork/branches`, branches, true);
  if (compete && (branches as Json[]).length === 0)
    site.at('fork', 'branches').refuse('a competing fork needs a branch');
  return {
    accumulates: 'named',
    perform(active, place) {
      const started = tasks.map((branch): Branch<Json> => ({
        position: `${place.position}/@${branch.part}#${branch.nth}`,
        body: (inner) => runList([branch], active.context, inner, listFrame(active.input)),
      }));
      return (compete ? runFirst : runAll)(active.run, place, started);
    },
  };
}
