import { isObject, type Json, type JsonObject } from '../../../core/json.ts';
import { at } from './tree.ts';

/** The step or the function that a task's `reconcile` names. */
export function reconcilerIn({ reconcile }: JsonObject): string | undefined {
  const name = at(reconcile, 'step') ?? reconcile;
  return typeof name === 'string' ? name : undefined;
}

/** The names of the tasks in a function, and of what they call. */
export function namesIn(task: Json | undefined, functions: Json | undefined): string[] {
  if (Array.isArray(task))
    return task.flatMap((item) => [...(isObject(item) ? Object.keys(item) : []), ...namesIn(item, functions)]);
  if (!isObject(task)) return [];
  const called = typeof task.call === 'string' ? [task.call, ...namesIn(at(functions, task.call), functions)] : [];
  const inner = Object.entries(task).filter(([key]) => key !== 'with');
  return [...called, ...inner.flatMap(([, value]) => namesIn(value, functions))];
}
