import { spread } from './flow.ts';
import { at, lineage, type List, type Task, within } from './tree.ts';
import { catchesAll, isStep, type Workflow } from './workflow.ts';

interface Source {
  task: Task;
  /** The body of the `try` that is sure to handle its error. */
  absorbedIn: List | undefined;
  /** How far inside the workflow that is. */
  depth: number;
}

/** A handler's own steps are left out: what they do is mostly to report a failure, or to take work back by hand. */
function canFail(task: Task): boolean {
  const { written, handlers } = task;
  if ('raise' in written || handlers.some((handler) => handler.written.rethrow)) return true;
  return (isStep(task) || 'timeout' in written) && !lineage(task).some(({ list }) => list.role === 'handler');
}

function absorbs({ handlers }: Task): boolean {
  const last = handlers.find(catchesAll)?.written;
  return last !== undefined && (!('retry' in last) || ['do', 'then', 'export', 'as'].some((key) => key in last));
}

function sourceOf(task: Task): Source {
  const around = lineage(task);
  const index = around.findIndex(({ list }) => list.role === 'inner' && absorbs(list.owner!));
  return { task, absorbedIn: around[index]?.list, depth: index < 0 ? 0 : around.length - index };
}

const isInside = (task: Task | undefined, list: List | undefined) =>
  list === undefined || (task !== undefined && lineage(task).some((outer) => outer.list === list));

/** For each branch of a fork, a task in it whose error would stop the other branches. */
function failingBranches(sources: Source[]): Map<Task, Map<List, Task>> {
  const forks = new Map<Task, Map<List, Task>>();
  for (const { task, absorbedIn } of sources) {
    for (const { list } of lineage(task)) {
      if (list === absorbedIn) break;
      const fork = list.owner;
      if (!fork || !('fork' in fork.written) || at(fork.written, 'fork', 'compete')) continue;
      const branches = forks.get(fork) ?? new Map<List, Task>();
      // Of any two, one is not the branch that asks.
      if (branches.size < 2 && !branches.has(list)) forks.set(fork, branches.set(list, task));
    }
  }
  return forks;
}

/**
 * Gives, for a task that has succeeded, one in `region` that can then fail in such a way that the work around the first
 * fails too. Nothing counts past a point of no return.
 */
export function failuresAfter(workflow: Workflow, region: List): (task: Task) => Task | undefined {
  const { flow } = workflow;
  const sources = [...within(region)]
    .filter((task) => workflow.isReachable(task) && canFail(task))
    .map(sourceOf)
    // An error that goes further out threatens all that a nearer one does, so it must mark the points first.
    .sort((one, other) => one.depth - other.depth);
  const marks = spread(
    sources.map((source) => [flow.of(source.task).begun, source]),
    'previous',
    ({ task, commits }, { absorbedIn }) => !commits && isInside(task, region) && isInside(task, absorbedIn),
  );
  const forks = failingBranches(sources);
  const beside = (task: Task) =>
    lineage(task)
      .flatMap(({ list }) => [...((list.owner && forks.get(list.owner)) ?? [])].filter(([other]) => other !== list))
      .find(([branch]) => isInside(branch.owner, region))?.[1];
  return (task) => marks.get(flow.of(task).succeeded)?.task ?? beside(task);
}
