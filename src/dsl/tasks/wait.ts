import { toTime } from '../../core/date.ts';
import { messageOf } from '../../core/failure.ts';
import { isObject, type Json, type JsonObject } from '../../core/json.ts';
import type { Place } from '../../core/place.ts';
import { sleep, sleepUntil } from '../../core/timers.ts';
import { compileTemplate, compileTimeLeft } from '../compile/expression.ts';
import { duration, fields, task, text } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import type { Activation } from '../interpret/activation.ts';
import type { TaskBody } from '../interpret/task.ts';
import { expressionIn } from '../read/expression-text.ts';

export const waitShape = task({ wait: duration });
export const untilShape = fields({ until: text });

type Sleep = (active: Activation, place: Place) => Promise<void>;

function compileDuration(site: Site, written: JsonObject): Sleep {
  const milliseconds = compileTimeLeft(site.at('wait'), site.check(waitShape, written).wait);
  return (active, place) => sleep(active.run, place.position, milliseconds(active.input, active), place.scope);
}

/** jq counts time in seconds and the engine in milliseconds, so a bare number is refused. */
function timeIn(date: Json): number {
  if (typeof date === 'number') throw new RangeError(`${date} is not a date: turn seconds into one with todate`);
  return toTime(date);
}

function compileDate(site: Site, written: JsonObject): Sleep {
  const { wait } = site.check(task({ wait: untilShape }), written);
  site.at('wait').additions(wait, 'until');
  try {
    if (expressionIn(wait.until) === undefined) timeIn(wait.until);
  } catch (error) {
    site.at('wait', 'until').refuse(messageOf(error));
  }
  const date = compileTemplate(site.at('wait', 'until'), wait.until, { decides: true });
  return (active, place) => active.converting(() => sleepUntil(active.run, place, timeIn(date(active.input, active))));
}

export function compileWait(site: Site, written: JsonObject): TaskBody {
  const start = (isObject(written.wait) && 'until' in written.wait ? compileDate : compileDuration)(site, written);
  return {
    async perform(active, place) {
      const sleeping = start(active, place);
      await (active.context.barrier?.during(sleeping, place) ?? sleeping);
      return active.input;
    },
  };
}
