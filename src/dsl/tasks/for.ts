import { z } from 'zod';
import { stringifyJson } from '../../core/json-text.ts';
import { isObject, type Json, type JsonObject, member, sameJson } from '../../core/json.ts';
import { MOST_AT_ONCE } from '../../core/parallel.ts';
import { compileCondition, compileExpression, compileTransform, type Value } from '../compile/expression.ts';
import { compileList } from '../compile/list.ts';
import { anything, expression, fields, list, task, text, variableName } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import type { Activation } from '../interpret/activation.ts';
import { boundary, type ListFrame, listFrame, runList, type TaskList } from '../interpret/list.ts';
import { type PassesFrame, runPasses } from '../interpret/passes.ts';
import type { TaskBody } from '../interpret/task.ts';

const width = z.int().min(1).max(MOST_AT_ONCE);

export const forShape = z.lazy(() =>
  task({
    for: fields({
      each: variableName.optional(),
      at: variableName.optional(),
      in: z.union([text, list]),
      concurrency: z.union([width, expression]).optional(),
    }),
    while: text.optional(),
    do: anything,
  }),
);

interface Loop {
  items: Value<Json[]>;
  bind: (items: Json[], index: number) => JsonObject;
  condition: Value<boolean> | undefined;
  tasks: TaskList;
}

interface SequentialFrame {
  items: Json[];
  index: number;
  data: Json;
  pass?: ListFrame;
}

/** Each pass's output feeds the next. */
const sequential = ({ items, bind, condition, tasks }: Loop): TaskBody => ({
  async perform(active, place) {
    const loop = active.state<SequentialFrame>(() => ({
      items: items(active.input, active),
      index: 0,
      data: active.input,
    }));
    for (; loop.index < loop.items.length; loop.index++) {
      await boundary(active.context, place);
      const pass = active.withVariables(bind(loop.items, loop.index));
      if (!loop.pass && condition && !condition(loop.data, pass)) break;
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
});

/** Where data accumulates, a pass gives only what it added, or every result would repeat the loop's whole input. */
function resultOf(output: Json, { input, context }: Activation): Json {
  if (!context.settings.accumulates || !isObject(output) || !isObject(input)) return output;
  const isNew = ([key, value]: [string, Json]) => value !== member(input, key) && !sameJson(value, member(input, key));
  return Object.fromEntries(Object.entries(output).filter(isNew));
}

/** Each pass starts from the loop's input, and the output is their results in the order of the items. */
const concurrent = ({ items, bind, condition, tasks }: Loop, concurrency: Value<number>): TaskBody => ({
  accumulates: 'named',
  perform(active, place) {
    const { input, run } = active;
    const loop = active.state<PassesFrame & { items: Json[] }>(() => {
      const all = [...items(input, active)];
      const mark = place.firstMark ?? run.undos.mark;
      return { items: all, count: all.length, width: concurrency(input, active), mark, results: [], open: {} };
    });
    return runPasses(active, place, loop, {
      begin: (index) =>
        condition?.(input, active.withVariables(bind(loop.items, index))) === false ? undefined : listFrame(input),
      async run(index, frame, inner, barrier = active.context.barrier) {
        const { context } = active.withVariables(bind(loop.items, index), { barrier });
        if (tasks.length === 0) await boundary(context, inner);
        const output = await runList(tasks, context, inner, frame);
        // The state shrinks by the item as it grows by the result.
        loop.items[index] = null;
        return resultOf(output, active);
      },
    });
  },
});

function compileItems(site: Site, written: Json): Value<Json[]> {
  const collection = compileTransform(site, written);
  return (data, active) => {
    const items = collection(data, active);
    if (Array.isArray(items)) return items;
    throw active.failure(
      'expression',
      `for.in must give a list, but gave ${items === null ? 'null' : `a value of type ${typeof items}`}`,
    );
  };
}

function compileConcurrency(site: Site, written: number | string): Value<number> {
  if (typeof written === 'number') return () => written;
  const convert = (value: Json) => {
    if (width.safeParse(value).success) return value;
    const gave = stringifyJson(value).slice(0, 40);
    throw new RangeError(`for.concurrency must give a whole number from 1 to ${MOST_AT_ONCE}, but gave ${gave}`);
  };
  return compileExpression(site, written, { convert, decides: true }) as Value<number>;
}

/** `while` is tested before a pass, with its item bound. */
export function compileFor(site: Site, written: JsonObject, { pointer }: { pointer: string }): TaskBody {
  const definition = site.check(forShape, written);
  const { each = 'item', at = 'index', concurrency } = definition.for;
  site.at('for').additions(definition.for, 'concurrency');
  const loop: Loop = {
    items: compileItems(site.at('for', 'in'), definition.for.in),
    bind: (items, index) => ({ [each]: items[index]!, [at]: index }),
    condition: compileCondition(site.binding(each, at).at('while'), definition.while),
    tasks: compileList(site.binding(each, at).at('do'), `${pointer}/do`, definition.do),
  };
  if (concurrency === undefined) return sequential(loop);
  return concurrent(loop, compileConcurrency(site.at('for', 'concurrency'), concurrency));
}
