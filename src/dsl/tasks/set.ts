import type { JsonObject } from '../../core/json.ts';
import { compileTransform } from '../compile/expression.ts';
import { task, textOrMap } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import type { TaskBody } from '../interpret/task.ts';

export const setShape = task({ set: textOrMap });

export function compileSet(site: Site, written: JsonObject): TaskBody {
  const value = compileTransform(site.at('set'), site.check(setShape, written).set);
  return { perform: (active) => value(active.input, active) };
}
