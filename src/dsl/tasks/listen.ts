import { z } from 'zod';
import type { Json, JsonObject } from '../../core/json.ts';
import type { RunEvent } from '../../core/state.ts';
import { compileCondition } from '../compile/expression.ts';
import { anything, fields, list, map, task, text } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import type { TaskBody } from '../interpret/task.ts';
import { compileEventFilter, type EventFilter } from './event-filter.ts';

const shape = task({
  listen: fields({ to: anything, read: z.enum(['data', 'envelope', 'raw']).optional() }),
  foreach: map.optional(),
});

const strategyShape = fields({
  one: map.optional(),
  any: list.optional(),
  all: list.optional(),
  until: z.union([text, map]).optional(),
}).refine(({ one, any, all }) => [one, any, all].filter(Boolean).length === 1, 'give one of `one`, `any` and `all`');

const everyEvent: EventFilter = (_, correlated) => correlated;

/** Waits for events that are addressed to the run, and gives them as a list in the order that they came. */
export function compileListen(site: Site, written: JsonObject): TaskBody {
  const { listen, foreach } = site.check(shape, written);
  const to = site.at('listen', 'to');
  const { one, any, all, until } = to.check(strategyShape, listen.to);
  if (until !== undefined && !any) to.at('until').refuse('`until` goes with `any`', true);
  if (typeof until === 'object' && 'until' in until)
    to.at('until', 'until').refuse('an `until` cannot have one of its own', true);
  if (typeof until === 'object') to.at('until').unsupported('listening until other events');
  if (foreach) site.at('foreach').unsupported('`foreach`');
  const isEnough = compileCondition(to.at('until'), until as string | undefined);
  const listed = (any ?? all)?.map((filter, index) => compileEventFilter(to.at(any ? 'any' : 'all', index), filter));
  const filters = !listed ? [compileEventFilter(to.at('one'), one)] : any?.length === 0 ? [everyEvent] : listed;

  return {
    accumulates: 'named',
    async perform(active, place) {
      const received: Json[] = [];
      const awaited = [...filters];
      let correlated: JsonObject = {};
      const takes = (event: RunEvent) =>
        awaited.some((filter, index) => {
          const values = filter(event, correlated, active);
          if (!values) return false;
          correlated = values;
          if (all) awaited.splice(index, 1);
          return true;
        });
      while (awaited.length > 0) {
        const event = await active.run.inbox.take(takes, place.scope, active.task.pointer);
        received.push(listen.read === 'envelope' ? event : (event.data ?? null));
        if (!all && (isEnough?.(received, active) ?? true)) break;
      }
      return received;
    },
  };
}
