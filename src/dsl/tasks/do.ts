import type { JsonObject } from '../../core/json.ts';
import { compileList } from '../compile/list.ts';
import { anything, task } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import { listFrame, runList } from '../interpret/list.ts';
import type { TaskBody } from '../interpret/task.ts';

export const doShape = task({ do: anything });

export function compileDo(site: Site, written: JsonObject, { pointer }: { pointer: string }): TaskBody {
  const tasks = compileList(site.at('do'), `${pointer}/do`, site.check(doShape, written).do);
  return {
    perform: (active, place) =>
      runList(
        tasks,
        active.context,
        place,
        active.state(() => listFrame(active.input)),
      ),
  };
}
