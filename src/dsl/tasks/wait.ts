import { sleep } from '../../core/timers.ts';
import type { JsonObject } from '../../core/json.ts';
import { duration, task } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import { compileTimeLeft } from '../compile/expression.ts';
import type { TaskBody } from '../interpret/task.ts';

export const waitShape = task({ wait: duration });

export function compileWait(site: Site, written: JsonObject): TaskBody {
  const milliseconds = compileTimeLeft(site.at('wait'), site.check(waitShape, written).wait);
  return {
    async perform(active, place) {
      const sleeping = sleep(active.run, place.position, milliseconds(active.input, active), place.scope);
      await (active.context.barrier?.during(sleeping, place) ?? sleeping);
      return active.input;
    },
  };
}
