import { z } from 'zod';
import { emit } from '../../core/emit.ts';
import type { JsonObject } from '../../core/json.ts';
import { compileTemplate } from '../compile/expression.ts';
import { fields, task, text } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import type { TaskBody } from '../interpret/task.ts';

const attributes = z.looseObject({ type: text, id: text.optional(), source: text.optional() });
export const emitShape = z.lazy(() => task({ emit: fields({ event: z.looseObject({ with: attributes }) }) }));

/** Publishes an event, and gives it as its output. */
export function compileEmit(site: Site, written: JsonObject, { pointer }: { pointer: string }): TaskBody {
  const given = compileTemplate(
    site.at('emit', 'event', 'with'),
    site.check(emitShape, written).emit.event.with as JsonObject,
  );
  return {
    accumulates: 'named',
    perform: (active) =>
      emit(active.run.host, {
        task: pointer,
        keySeed: active.key.seed,
        source: active.context.settings.eventSource,
        attributes: given(active.input, active) as JsonObject,
        refusal: (detail) => active.failure('expression', detail),
      }),
  };
}
