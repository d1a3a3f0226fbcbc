import type { Json } from '../../../core/json.ts';
import { foreachIn } from '../../../dsl/read/foreach.ts';
import { at, type ListNode, mapAt, type TaskNode, type Tree } from './tree.ts';

/** A node of the control-flow graph. */
export interface Point {
  task?: TaskNode;
  next: Point[];
  previous: Point[];
  /** A point of no return has just succeeded. */
  commits?: boolean;
}

interface Points {
  /** The task is next, and its `if` has not been tested yet. */
  reached: Point;
  begun: Point;
  succeeded: Point;
}

const point = (task?: TaskNode): Point => ({ task, next: [], previous: [] });

function link(from: Point, to: Point): void {
  from.next.push(to);
  to.previous.push(from);
}

/** The control-flow graph of a file. Any condition is assumed to go either way. */
export class Flow {
  readonly start = point();
  private readonly end = point();
  private readonly points = new Map<TaskNode, Points>();
  private readonly names = new Map<ListNode, Map<Json, TaskNode>>();

  constructor({ root, extensions, tasks }: Tree) {
    for (const task of tasks) {
      const succeeded = { ...point(task), commits: task.written.commit === true };
      this.points.set(task, { reached: point(task), begun: point(task), succeeded });
    }
    this.linkList(this.start, root, this.end);
    for (const list of extensions) this.linkList(this.start, list, point());
  }

  of(task: TaskNode): Points {
    return this.points.get(task)!;
  }

  /** The task that a `then` names. */
  target(list: ListNode, name: Json | undefined): TaskNode | undefined {
    if (name === undefined || name === 'continue' || name === 'exit' || name === 'end') return undefined;
    if (!this.names.has(list)) this.names.set(list, new Map(list.tasks.toReversed().map((task) => [task.name, task])));
    return this.names.get(list)!.get(name);
  }

  private linkList(from: Point, list: ListNode, exit: Point): void {
    const turnOf = (task: TaskNode | undefined) => (task ? this.of(task).reached : exit);
    link(from, turnOf(list.tasks[0]));
    for (const task of list.tasks) {
      this.linkTask(task, (then) => {
        if (then === 'end') return this.end;
        return then === 'exit' ? exit : turnOf(this.target(list, then) ?? list.tasks[task.index + 1]);
      });
    }
  }

  private linkTask(task: TaskNode, follow: (then?: Json) => Point): void {
    const { written, inner } = task;
    const { reached, begun, succeeded } = this.of(task);
    link(reached, begun);
    if ('if' in written) link(reached, follow());
    const isLoop = 'for' in written || foreachIn(written) !== undefined;
    for (const list of inner) this.linkList(begun, list, isLoop ? begun : succeeded);
    if (!('raise' in written) && (inner.length === 0 || isLoop)) link(begun, succeeded);

    const cases = Array.isArray(written.switch) ? written.switch.map((item) => Object.values(mapAt(item))[0]) : [];
    for (const one of cases) link(succeeded, follow(at(one, 'then')));
    if (cases.every((one) => at(one, 'when') !== undefined)) link(succeeded, follow(written.then));

    // A handler starts with its body undone, so it follows the try's beginning and nothing inside the body.
    for (const handler of task.handlers) {
      const handled = point(task);
      this.linkList(begun, handler.list, handled);
      if (!handler.written.rethrow) link(handled, follow(handler.written.then ?? written.then));
    }
    if (task.undo) this.linkList(begun, task.undo, point(task));
  }
}

/**
 * Marks each point that can be reached from a seed with the first seed that reaches it. It visits a point once, so
 * the time is linear in the size of the file.
 */
export function spread<Seed>(
  seeds: Iterable<[Point, Seed]>,
  direction: 'next' | 'previous',
  mayEnter: (point: Point, seed: Seed) => boolean = () => true,
): Map<Point, Seed> {
  const marks = new Map<Point, Seed>();
  for (const [start, seed] of seeds) {
    const waiting = [start];
    for (let current; (current = waiting.pop());) {
      if (marks.has(current) || !mayEnter(current, seed)) continue;
      marks.set(current, seed);
      for (const neighbour of current[direction]) waiting.push(neighbour);
    }
  }
  return marks;
}
