import { isObject } from '../../core/json.ts';
import { suggestion } from '../../core/suggest.ts';
import type { TaskList } from '../interpret/list.ts';
import { list } from './shapes.ts';
import type { Site } from './site.ts';

export const pointerPart = (name: string): string => name.replaceAll('~', '~0').replaceAll('/', '~1');

const DIRECTIVES = ['continue', 'exit', 'end'];

/** Checks a `then`. */
export function checkDirective(site: Site, then: string | undefined): void {
  const targets = [...site.around.siblings, ...DIRECTIVES];
  if (then === undefined) return;
  if (targets.indexOf(then) !== targets.lastIndexOf(then)) {
    const meaning = DIRECTIVES.includes(then)
      ? 'the directive, not the task of that name'
      : 'the first task of that name';
    site.report('warning', `${JSON.stringify(then)} here means ${meaning}`);
  }
  if (targets.includes(then)) return;
  site.refuse(
    `there is no task ${JSON.stringify(then)} in this list, and \`then\` cannot leave its list${suggestion(then, targets)}`,
  );
}

/** An item of a list such as `- name: value`. */
export function namedItem(site: Site, item: unknown, what: string): [name: string, value: unknown] {
  const [first, second] = isObject(item) ? Object.entries(item) : [];
  if (!first) site.refuse(`each item here is one ${what} under its name, such as "- name: { ... }"`);
  if (second) {
    const fix = `indent ${JSON.stringify(second[0])} further to make it part of ${JSON.stringify(first[0])}, or start it with "- "`;
    site.at(second[0]).refuse(`an item holds one ${what}: ${fix}`, true);
  }
  return first;
}

export interface NamedTask {
  site: Site;
  name: string;
  definition: unknown;
}

/** Compiles tasks that follow one another. Branches of a fork are `independent`: none can jump to another. */
export function compileTasks(pointer: string, tasks: (NamedTask | undefined)[], independent = false): TaskList {
  const siblings = independent ? [] : tasks.flatMap((task) => (task ? [task.name] : []));
  const uses = new Map<string, number>();
  return tasks.flatMap((task, index) => {
    if (!task) return [];
    const { site, name, definition } = task;
    const at = `${pointer}/${index}/${pointerPart(name)}`;
    const nth = uses.get(name) ?? 0;
    uses.set(name, nth + 1);
    return (
      site.attempt(() => ({ ...site.file.compileTask(site.within({ siblings }), name, at, definition), nth })) ?? []
    );
  });
}

export function compileList(site: Site, pointer: string, written: unknown, independent = false): TaskList {
  if (isObject(written)) site.refuse('tasks go in a list: start each with "- name:"');
  const tasks = site.check(list, written).map((item, index) =>
    site.attempt(() => {
      const [name, definition] = namedItem(site.at(index), item, 'task');
      return { site: site.at(index, name), name, definition };
    }),
  );
  return compileTasks(pointer, tasks, independent);
}
