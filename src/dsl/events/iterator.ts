import { z } from 'zod';
import type { Json } from '../../core/json.ts';
import type { Place } from '../../core/place.ts';
import { compileExport, compileOutput } from '../compile/data-flow.ts';
import { compileList } from '../compile/list.ts';
import { anything, fields, output, variableName } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import type { Activation } from '../interpret/activation.ts';
import { type ListFrame, listFrame, runList } from '../interpret/list.ts';

export const iteratorShape = z.lazy(() =>
  fields({
    item: variableName.optional(),
    at: variableName.optional(),
    do: anything.optional(),
    output: output.optional(),
    export: output.optional(),
  }),
);

/** Runs `foreach` on one item, and returns its entry in the task's output. `frame` is part of the task's state. */
export type Iterator = (
  item: Json,
  index: number,
  active: Activation,
  place: Place,
  frame: { pass?: ListFrame },
) => Promise<Json>;

/** Compiles the `foreach` of a `listen` or a subscription. `site` and `pointer` are those of the `foreach` itself. */
export function compileIterator(site: Site, pointer: string, written: unknown): Iterator {
  const definition = site.check(iteratorShape, written);
  const { item: name = 'item', at = 'index' } = definition;
  const inner = site.binding(name, at);
  const tasks = definition.do === undefined ? [] : compileList(inner.at('do'), `${pointer}/do`, definition.do);
  const transform = compileOutput(inner.at('output'), definition.output);
  const exported = compileExport(inner.at('export'), definition.export);

  return async (item, index, active, place, frame) => {
    const pass = active.withVariables({ [name]: item, [at]: index });
    frame.pass ??= listFrame(active.context.settings.accumulates ? active.input : item);
    const data = await runList(tasks, pass.context, active.below(place, `@${index}`), frame.pass);
    frame.pass = undefined;
    const isTransformed = definition.output?.as !== undefined;
    pass.output = transform ? transform(isTransformed ? data : item, pass) : item;
    exported?.(isTransformed ? pass.output : data, pass);
    return pass.output;
  };
}
