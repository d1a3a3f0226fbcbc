import { stringifyJson } from '../../../core/json-text.ts';
import type { Json } from '../../../core/json.ts';
import { saysFailure, testsForRefusal } from '../refusals.ts';
import { casesOf, isInUndo, lineage, type TaskNode, within } from './tree.ts';
import { isStep, type WorkflowAnalysis } from './workflow.ts';

/** A branch outside any handler that completes the run although its work was refused. */
export interface GivingUp {
  /** The `switch`, or the task with the `if`. */
  gate: TaskNode;
  /** The keys that lead from the gate to its case or its `if`. */
  key: (string | number)[];
  /** The tasks that run from the gate to the end. */
  wayOut: TaskNode[];
  /** The call or the `listen` whose answer is tested there. */
  answer: TaskNode | undefined;
}

interface Branch extends Pick<GivingUp, 'gate' | 'key'> {
  name: string;
  condition: Json | undefined;
  isNegated: boolean;
  wayOut: TaskNode[] | undefined;
}

const endsRun = ({ list }: TaskNode, then: Json | undefined) =>
  then === 'end' || (then === 'exit' && list.role === 'workflow');

/** The tasks from `start` on, if they complete the run without a further choice. */
function straightToEnd({ flow }: WorkflowAnalysis, start: TaskNode, gate: TaskNode): TaskNode[] | undefined {
  const passed: TaskNode[] = [];
  for (let task: TaskNode | undefined = start; task;) {
    const all = [...within({ tasks: [task] })];
    const chooses = (one: TaskNode) => one !== gate && ['if', 'switch', 'raise'].some((key) => key in one.written);
    if (passed.includes(task) || all.some(chooses) || 'raise' in task.written) return undefined;
    passed.push(...all);
    const then: Json | undefined = task.written.then;
    if (endsRun(task, then) || all.some(({ written }) => written.then === 'end')) return passed;
    const next: TaskNode | undefined = flow.target(task.list, then) ?? task.list.tasks[task.index + 1];
    // A task with an `if` that goes on to the next one is an optional part, and no way out.
    if (then === 'exit' || (task === gate && next && then === undefined)) return undefined;
    task = next;
  }
  return start.list.role === 'workflow' ? passed : undefined;
}

function branchesOf(workflow: WorkflowAnalysis, gate: TaskNode): Branch[] {
  const cases = casesOf(gate);
  if (cases.length === 0 && 'if' in gate.written) {
    const wayOut = straightToEnd(workflow, gate, gate);
    return [{ gate, key: ['if'], name: gate.name, condition: gate.written.if, isNegated: false, wayOut }];
  }
  return cases.map(({ name, written: { when, then } }, index) => {
    const start = workflow.flow.target(gate.list, then);
    const wayOut = endsRun(gate, then) ? [] : start && straightToEnd(workflow, start, gate);
    // The default case is the `else` of the first.
    const condition = when ?? cases[0]!.written.when;
    return { gate, key: ['switch', index, name], name, condition, isNegated: when === undefined, wayOut };
  });
}

const readsOnlyInput = (condition: string) => !/\.|\$/.test(condition.replace(/\$workflow\.input[\w.]*|^\s*\$\{/g, ''));

function givingUpAt(workflow: WorkflowAnalysis, branch: Branch): GivingUp | undefined {
  const { gate, key, name, condition, isNegated, wayOut } = branch;
  if (!wayOut || typeof condition !== 'string') return undefined;
  const forward = [...within(workflow.tree.root)];
  const isWork = (task: TaskNode) => workflow.isEffect(task) && !workflow.needsNoUndo(task);
  const index = forward.indexOf(gate);
  const skipsWork = forward.slice(index).some((task) => isWork(task) && !wayOut.includes(task));
  const asks = (task: TaskNode) => isStep(task) || 'listen' in task.written;
  const answer = readsOnlyInput(condition) ? undefined : forward.slice(0, index).findLast(asks);
  const results = wayOut.flatMap(({ written }) => (written.set === undefined ? [] : stringifyJson(written.set)));
  const isFailure = [name, ...results].some(saysFailure);
  const signs = [answer && testsForRefusal(condition, isNegated), isFailure, skipsWork];
  if (signs.filter(Boolean).length < 2 || (wayOut.length === 0 && !skipsWork)) return undefined;

  // Other work on the way out is another way to the goal, or takes the effects back by hand.
  const undos = workflow.tree.tasks.filter(isInUndo).map(({ written }) => written.call);
  if (wayOut.some((task) => isWork(task) && (!isFailure || undos.includes(task.written.call)))) return undefined;
  return { gate, key, wayOut, answer };
}

/**
 * The branches to the run's end that have two of three signs of giving up: they follow a bad answer, their name or result
 * is bad news, and they skip work.
 */
export function givingUpIn(workflow: WorkflowAnalysis): GivingUp[] {
  return [...within(workflow.tree.root)]
    .filter((task) => workflow.isReachable(task) && lineage(task).every(({ list }) => list.role !== 'handler'))
    .flatMap((gate) => branchesOf(workflow, gate))
    .flatMap((branch) => givingUpAt(workflow, branch) ?? []);
}

/** Whether a `try` has only steps that need no undo, like a mail, and no work follows it. Its handler may end the run. */
export function isAfterTheWork(workflow: WorkflowAnalysis, task: TaskNode): boolean {
  const forward = [...within(workflow.tree.root)];
  const notifies = (one: TaskNode) => workflow.isEffect(one) && workflow.needsNoUndo(one);
  const asks = (one: TaskNode) => isStep(one) || 'listen' in one.written;
  const isInLoop = lineage(task).some(({ written }) => 'for' in written);
  return (
    forward.includes(task) &&
    !isInLoop &&
    [...within(task.inner[0]!)].some(notifies) &&
    forward.slice(forward.indexOf(task)).filter(asks).every(notifies)
  );
}

/** Whether the task is in a handler that goes on to fail. Such a task reports the failure or tidies up. */
export function isOnTheWayOut(task: TaskNode): boolean {
  return lineage(task).some(({ list }) => {
    const handler = list.owner?.handlers.find((one) => one.list === list);
    const last = list.tasks.at(-1)!.written;
    return handler && (handler.written.rethrow === true || ('raise' in last && !('if' in last)));
  });
}
