import { spread } from './flow.ts';
import { at, lineage, type ListNode, type TaskNode, within } from './tree.ts';
import { catchesAll, isStep, type WorkflowAnalysis } from './workflow.ts';

interface Source {
  task: TaskNode;
  /** The body of the `try` that is sure to handle its error. */
  absorbedIn: ListNode | undefined;
  /** How deeply that `try` is nested. */
  depth: number;
}

/** A handler's own steps are left out: what they do is mostly to report a failure, or to take work back by hand. */
function canFail(task: TaskNode): boolean {
  const { written, handlers } = task;
  if ('raise' in written || handlers.some((handler) => handler.written.rethrow)) return true;
  return (isStep(task) || 'timeout' in written) && !lineage(task).some(({ list }) => list.role === 'handler');
}

function absorbs({ handlers }: TaskNode): boolean {
  const last = handlers.find(catchesAll)?.written;
  return last !== undefined && (!('retry' in last) || ['do', 'then', 'export', 'as'].some((key) => key in last));
}

function sourceOf(task: TaskNode): Source {
  const around = lineage(task);
  const index = around.findIndex(({ list }) => list.role === 'inner' && absorbs(list.owner!));
  return { task, absorbedIn: around[index]?.list, depth: index < 0 ? 0 : around.length - index };
}

const isInside = (task: TaskNode | undefined, list: ListNode | undefined) =>
  list === undefined || (task !== undefined && lineage(task).some((outer) => outer.list === list));

/** For each branch of a fork, a task in it whose error would stop the other branches. */
function failingBranches(sources: Source[]): Map<TaskNode, Map<ListNode, TaskNode>> {
  const forks = new Map<TaskNode, Map<ListNode, TaskNode>>();
  for (const { task, absorbedIn } of sources) {
    for (const { list } of lineage(task)) {
      if (list === absorbedIn) break;
      const fork = list.owner;
      if (!fork || !('fork' in fork.written) || at(fork.written, 'fork', 'compete')) continue;
      const branches = forks.get(fork) ?? new Map<ListNode, TaskNode>();
      // Two branches are enough, since at least one differs from the branch being checked.
      if (branches.size < 2 && !branches.has(list)) forks.set(fork, branches.set(list, task));
    }
  }
  return forks;
}

/**
 * Returns a function that finds, for a task that has succeeded, a later task in `region` whose failure would also fail
 * the work around the first. Tasks past a point of no return do not count.
 */
export function failuresAfter(workflow: WorkflowAnalysis, region: ListNode): (task: TaskNode) => TaskNode | undefined {
  const { flow } = workflow;
  const sources = [...within(region)]
    .filter((task) => workflow.isReachable(task) && canFail(task))
    .map(sourceOf)
    // An error that is handled further out affects every point that a nearer one does, so it must mark the points
    // first.
    .sort((one, other) => one.depth - other.depth);
  const marks = spread(
    sources.map((source) => [flow.of(source.task).begun, source]),
    'previous',
    ({ task, commits }, { absorbedIn }) => !commits && isInside(task, region) && isInside(task, absorbedIn),
  );
  const forks = failingBranches(sources);
  const beside = (task: TaskNode) =>
    lineage(task)
      .flatMap(({ list }) => [...((list.owner && forks.get(list.owner)) ?? [])].filter(([other]) => other !== list))
      .find(([branch]) => isInside(branch.owner, region))?.[1];
  return (task) => marks.get(flow.of(task).succeeded)?.task ?? beside(task);
}
