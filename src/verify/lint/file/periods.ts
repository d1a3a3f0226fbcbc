import type { Json } from '../../../core/json.ts';
import { isPeriod } from '../policies.ts';
import { at, casesOf, lineage, type TaskNode, within } from './tree.ts';
import type { WorkflowAnalysis } from './workflow.ts';

const waitsForPeriod = ({ written: { wait } }: TaskNode) =>
  wait !== undefined && (at(wait, 'until') !== undefined || isPeriod(wait));

/** The tasks of the same list that repeat together with this one, by a loop around them or by a jump back. */
function cycleAt({ flow }: WorkflowAnalysis, { list, index }: TaskNode): TaskNode[] {
  if (list.role === 'inner' && 'for' in list.owner!.written) return list.tasks;
  for (const last of list.tasks.slice(index).reverse()) {
    const thens: (Json | undefined)[] = [last.written.then, ...casesOf(last).map(({ written }) => written.then)];
    const first = Math.min(...thens.map((then) => flow.target(list, then)?.index ?? Infinity));
    if (first <= index) return list.tasks.slice(first, last.index + 1);
  }
  return [];
}

/** Returns a test of whether a task runs once in each period of a day or more, with no final part to close the period. */
export function recurrenceIn(workflow: WorkflowAnalysis): (task: TaskNode) => boolean {
  if (!workflow.tree.tasks.some(waitsForPeriod)) return () => false;
  return (task) => {
    for (const outer of lineage(task)) {
      const { final, then } = outer.written;
      // A loop that waits and tries again is left once the task has succeeded.
      if (final === true || then === 'end' || then === 'exit') return false;
      if ([...within({ tasks: cycleAt(workflow, outer) })].some(waitsForPeriod)) return true;
    }
    return false;
  };
}
