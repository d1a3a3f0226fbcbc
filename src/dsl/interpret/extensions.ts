import type { Json, JsonObject } from '../../core/json.ts';

import type { Value } from '../compile/expression.ts';
import type { Settings } from '../definition.ts';
import type { Activation } from './activation.ts';
import { type ListFrame, listFrame, runList, type TaskList } from './list.ts';
import type { Task } from './task.ts';

export interface Extension {
  /** Its index in `use.extensions`. */
  index: number;
  extend: string;
  settings: Settings;
  when?: Value<boolean>;
  before: TaskList;
  after: TaskList;
}

/** A task's progress through its extensions, which is saved in the run's state. */
export interface ExtendedFrame {
  /**
   * The indexes of the extensions that apply. `ahead` have not begun, and `entered` still have their `after` to run.
   */
  ahead: number[];
  entered: number[];
  list?: ListFrame;
  /** Set once the task has an output. */
  done?: { output: Json; next?: string };
}

/** In an extension, `$task` is the task that it extends. The standard's examples also read its definition there. */
function viewFrom({ settings }: Extension, active: Activation): Activation {
  const task = { ...(active.task.definition as JsonObject), ...(active.variable('task') as JsonObject) };
  return active.withVariables({ task }, { settings, inExtension: true, inherited: undefined, handling: undefined });
}

/**
 * Wraps a task's own work in extensions, the first outermost. Their outputs are discarded unless a task says `exit`.
 * That output then becomes the task's raw output, and an `exit` in `before` skips the work.
 */
export const extending =
  (extensions: Extension[]): NonNullable<Task['extended']> =>
  async (active, place, isFunction, work) => {
    const byIndex = (index: number) => extensions.find((extension) => extension.index === index)!;
    const applies = (extension: Extension) => extension.when?.(active.input, viewFrom(extension, active)) ?? true;
    const state = (active.frame.extended ??= {
      ahead: extensions.filter(applies).map(({ index }) => index),
      entered: [],
    });
    // A function's task shares its position with the call.
    const suffix = isFunction ? `-${(active.task as Task).part}` : '';

    async function runPart(part: 'before' | 'after', index: number, data: Json): Promise<{ output: Json } | undefined> {
      const extension = byIndex(index);
      if (extension[part].length === 0) return undefined;
      const frame = (state.list ??= listFrame(data));
      const { context } = viewFrom(extension, active);
      const output = await runList(extension[part], context, active.below(place, `@${part}${index}${suffix}`), frame);
      state.list = undefined;
      return frame.exited && { output };
    }

    while (!state.done && state.ahead.length > 0) {
      state.done = await runPart('before', state.ahead[0]!, active.input);
      if (!state.done) state.entered.push(state.ahead.shift()!);
    }
    const done = (state.done ??= { output: await work(), next: active.next });
    active.next = done.next;
    active.performed = true;
    for (active.rawOutput = done.output; state.entered.length > 0 && !active.postponed; state.entered.pop()) {
      Object.assign(done, await runPart('after', state.entered.at(-1)!, done.output));
      active.rawOutput = done.output;
    }
    return done.output;
  };
