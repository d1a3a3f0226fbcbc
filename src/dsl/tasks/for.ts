import { z } from 'zod';
import type { Json, JsonObject } from '../../core/json.ts';
import { compileCondition, compileTransform } from '../compile/expression.ts';
import { compileList } from '../compile/list.ts';
import { anything, fields, list, task, text, variableName } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import { boundary, type ListFrame, listFrame, runList } from '../interpret/list.ts';
import type { TaskBody } from '../interpret/task.ts';

const shape = task({
  for: fields({ each: variableName.optional(), at: variableName.optional(), in: z.union([text, list]) }),
  while: text.optional(),
  do: anything,
});

interface Loop {
  items: Json[];
  index: number;
  data: Json;
  pass?: ListFrame;
}

/** Each pass's output feeds the next. `while` is tested before a pass, with its item bound. */
export function compileFor(site: Site, written: JsonObject, { pointer }: { pointer: string }): TaskBody {
  const definition = site.check(shape, written);
  const { each = 'item', at = 'index' } = definition.for;
  const collection = compileTransform(site.at('for', 'in'), definition.for.in);
  const goesOn = compileCondition(site.binding(each, at).at('while'), definition.while);
  const tasks = compileList(site.binding(each, at).at('do'), `${pointer}/do`, definition.do);

  return {
    async perform(active, place) {
      const loop = active.state<Loop>(() => {
        const items = collection(active.input, active);
        if (Array.isArray(items)) return { items, index: 0, data: active.input };
        throw active.failure(
          'expression',
          `for.in must give a list, but gave ${items === null ? 'null' : `a value of type ${typeof items}`}`,
        );
      });
      for (; loop.index < loop.items.length; loop.index++) {
        await boundary(active.context, place);
        const pass = active.seeing({ [each]: loop.items[loop.index]!, [at]: loop.index });
        if (!loop.pass && goesOn && !goesOn(loop.data, pass)) break;
        loop.data = await runList(
          tasks,
          pass.context,
          active.below(place, `@${loop.index}`),
          (loop.pass ??= listFrame(loop.data)),
        );
        loop.pass = undefined;
      }
      return loop.data;
    },
  };
}
