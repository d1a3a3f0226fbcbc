import { EngineError } from '../../../core/engine-error.ts';
import { isObject, type Json, type JsonObject, member } from '../../../core/json.ts';
import { BUILT_IN_CALLS } from '../../../dsl/compile/built-in-calls.ts';
import { pointerPart } from '../../../dsl/compile/list.ts';
import { looksLikeTask } from '../../../dsl/compile/task.ts';
import type { Path } from '../../../dsl/diagnostic.ts';
import { foreachIn } from '../../../dsl/read/foreach.ts';

/** A task of a valid file, among the tasks around it. A function is a task inside each call of it. */
export interface TaskNode {
  name: string;
  pointer: string;
  path: Path;
  written: JsonObject;
  list: ListNode;
  index: number;
  /** What it runs: a `do`, the body of a `try` or a loop, its function, or each branch of a fork. */
  inner: ListNode[];
  handlers: HandlerNode[];
  undo?: ListNode;
}

export interface ListNode {
  tasks: TaskNode[];
  role: 'workflow' | 'inner' | 'handler' | 'undo' | 'extension';
  /** The task that holds it. */
  owner?: TaskNode;
}

export interface HandlerNode {
  path: Path;
  written: JsonObject;
  filter: JsonObject;
  filterPath: Path;
  list: ListNode;
}

export interface Tree {
  source: JsonObject;
  root: ListNode;
  /** The `before` and `after` of each extension. */
  extensions: ListNode[];
  /** In the order of the file. */
  tasks: TaskNode[];
  /** The names in `use.functions` that something calls. */
  called: Set<string>;
}

/** Functions that each call the next one twice would otherwise double the work with every few lines. */
const MOST_TASKS = 50_000;

export const at = (value: Json | undefined, ...keys: string[]): Json | undefined =>
  keys.reduce((inner, key) => (isObject(inner) ? member(inner, key) : undefined), value);

export const mapAt = (value: Json | undefined, ...keys: string[]): JsonObject => {
  const found = at(value, ...keys);
  return isObject(found) ? found : {};
};

type Entry = { name: string; path: Path; pointer: string; written: Json };

const pointerOf = (path: Path) => path.map((part) => `/${pointerPart(String(part))}`).join('');

function entriesOf(written: Json | undefined, path: Path, pointer: string): Entry[] {
  return (Array.isArray(written) ? written : []).map((item, index) => {
    const [name, task] = Object.entries(item as JsonObject)[0]!;
    return { name, written: task, path: [...path, index, name], pointer: pointer + pointerOf([index, name]) };
  });
}

/** A function from outside the file that is not in `external` counts as a step. */
export function treeOf(source: JsonObject, file: string, external: JsonObject = {}): Tree {
  const tasks: TaskNode[] = [];
  const called = new Set<string>();

  function listOf(entries: Entry[], role: ListNode['role'], owner?: TaskNode): ListNode {
    const list: ListNode = { tasks: [], role, owner };
    for (const [index, { written, ...entry }] of entries.entries()) {
      const task: TaskNode = { ...entry, written: written as JsonObject, list, index, inner: [], handlers: [] };
      if (tasks.push(task) > MOST_TASKS)
        throw new EngineError(
          'invalid',
          `${file} has over ${MOST_TASKS} tasks, with a function's counted at each call`,
        );
      list.tasks.push(task);
      task.inner = innerOf(task).map((inner) => listOf(inner, 'inner', task));
      if ('try' in task.written) task.handlers = handlersOf(task);
      const { undo } = task.written;
      if (undo) task.undo = listOf(Array.isArray(undo) ? below(task, 'undo') : below(task, 'undo', 'do'), 'undo', task);
    }
    return list;
  }

  const below = ({ written, path, pointer }: TaskNode, ...keys: string[]) =>
    entriesOf(at(written, ...keys), [...path, ...keys], pointer + pointerOf(keys));

  function innerOf(task: TaskNode): Entry[][] {
    const { name, written, path, pointer } = task;
    if (isObject(written.try))
      return [[{ name, written: written.try, path: [...path, 'try'], pointer: pointer + pointerOf(['try', 0, name]) }]];
    if ('try' in written) return [below(task, 'try')];
    if ('do' in written) return [below(task, 'do')];
    const foreach = foreachIn(written);
    if (foreach) return [below(task, ...foreach.keys, 'do')];
    if ('fork' in written) return below(task, 'fork', 'branches').map((branch) => [branch]);
    if (typeof written.call !== 'string' || isBuiltIn(written.call)) return [];
    const where = ['use', 'functions', written.call];
    const own = at(source, ...where);
    const callee = own ?? member(external, written.call);
    if (!callee) return [];
    called.add(written.call);
    return [
      [{ name: written.call, written: callee, path: own ? where : [...path, 'call'], pointer: pointerOf(where) }],
    ];
  }

  function handlersOf(task: TaskNode): HandlerNode[] {
    const clause = mapAt(task.written, 'catch');
    const several = at(clause, 'errors', 'one');
    const handler = (written: JsonObject, keys: Path, ...filterKeys: string[]): HandlerNode => {
      const path = [...task.path, ...keys];
      const entries = entriesOf(written.do, [...path, 'do'], task.pointer + pointerOf([...keys, 'do']));
      const filter = mapAt(written, ...filterKeys);
      return { path, written, filter, filterPath: [...path, ...filterKeys], list: listOf(entries, 'handler', task) };
    };
    if (!Array.isArray(several)) return [handler(clause, ['catch'], 'errors', 'with')];
    const shared: JsonObject = clause.as === undefined ? {} : { as: clause.as };
    return several.map((one, index) =>
      handler({ ...shared, ...mapAt(one) }, ['catch', 'errors', 'one', index], 'with'),
    );
  }

  const bare = Object.entries(source).filter(([name, written]) => name !== 'use' && looksLikeTask(written));
  const entries = Array.isArray(source.do)
    ? entriesOf(source.do, ['do'], '/do')
    : bare.map(([name, written], index) => ({ name, written, path: [name], pointer: pointerOf(['do', index, name]) }));
  const root = listOf(entries, 'workflow');
  const extensions = entriesOf(at(source, 'use', 'extensions'), ['use', 'extensions'], '/use/extensions').flatMap(
    ({ written, path, pointer }) =>
      ['before', 'after'].map((key) =>
        listOf(entriesOf(at(written, key), [...path, key], `${pointer}/${key}`), 'extension'),
      ),
  );
  return { source, root, extensions, tasks, called };
}

/** The cases of a `switch`. */
export const casesOf = ({ written }: TaskNode): { name: string; written: JsonObject }[] =>
  entriesOf(written.switch, [], '').map(({ name, written: one }) => ({ name, written: mapAt(one) }));

export const isBuiltIn = (name: string): boolean => BUILT_IN_CALLS.has(name);

/** Whether the tasks inside it are a function's, and not those of a subscription. */
export const callsFunction = ({ written: { call } }: TaskNode): boolean => typeof call === 'string' && !isBuiltIn(call);

/** The task, and then each one around it. It stops at an undo, which runs apart from the task that it takes back. */
export function lineage(task: TaskNode): TaskNode[] {
  const found = [task];
  for (let { list } = task; list.owner && list.role !== 'undo'; list = list.owner.list) found.push(list.owner);
  return found;
}

export const isInUndo = (task: TaskNode): boolean => lineage(task).at(-1)!.list.role === 'undo';

/** The tasks of a list and all that they run or handle errors with, but not their undos. */
export function* within({ tasks }: Pick<ListNode, 'tasks'>): Generator<TaskNode> {
  for (const task of tasks) {
    yield task;
    for (const list of [...task.inner, ...task.handlers.map((handler) => handler.list)]) yield* within(list);
  }
}

/** Follows a name into `use`. */
export function resolve({ source }: Tree, kind: string, written: Json | undefined, path: Path): [JsonObject, Path] {
  return typeof written === 'string'
    ? [mapAt(source, 'use', kind, written), ['use', kind, written]]
    : [mapAt(written), path];
}
