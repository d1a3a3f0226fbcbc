import type { Json } from '../../../core/json.ts';
import type { Node } from '../../../jq/syntax/ast.ts';
import { inputPathsOf } from '../../../jq/syntax/reads.ts';
import { contains, expressionsIn, fieldOf, isVariable } from './expressions.ts';
import { RECURRING_FIX } from '../rules.ts';
import { givingUpIn, isAfterTheWork } from './exits.ts';
import { recurrenceIn } from './periods.ts';
import { failuresAfter } from './failures.ts';
import { spread } from './flow.ts';
import { at, callsFunction, isInUndo, lineage, type ListNode, type TaskNode, within } from './tree.ts';
import { catchesAll, type FileCheck, type WorkflowAnalysis } from './workflow.ts';

const hasUndo = ({ undo }: TaskNode) => undo !== undefined && undo.tasks.length > 0;

/** The task itself or the nearest around it that is final. */
const finalOver = (task: TaskNode) => lineage(task).find(({ written }) => written.final === true);

/** A child workflow brings undos of its own. */
const bareEffects = (workflow: WorkflowAnalysis) =>
  workflow.steps.filter(
    (step) =>
      workflow.isEffect(step) &&
      !at(step.written, 'run', 'workflow') &&
      !workflow.needsNoUndo(step) &&
      !isInUndo(step) &&
      !workflow.isPastCommit(step) &&
      !lineage(step).some(({ undo, written }) => undo ?? written.commit) &&
      step.written.final !== true,
  );

/** For each point, one of `tasks` that may have succeeded before it with no point of no return or end of its final part between. */
const succeededBefore = ({ flow }: WorkflowAnalysis, tasks: TaskNode[]) =>
  spread(
    tasks.map((task) => [flow.of(task).succeeded, task]),
    'next',
    (point, task) => {
      const final = finalOver(task);
      return !point.commits && !(final && point === flow.of(final).succeeded);
    },
  );

/** A step that is the whole of a function is reported at the calling task, which is where its undo belongs. */
const callerOf = (step: TaskNode): TaskNode =>
  step.list.role === 'inner' && callsFunction(step.list.owner!) ? callerOf(step.list.owner!) : step;

export const effectWithoutUndo: FileCheck = function* (workflow) {
  const regions = new Map<ListNode, ReturnType<typeof failuresAfter>>();
  const recurs = recurrenceIn(workflow);
  for (const step of bareEffects(workflow)) {
    // What fails after a final part is meant to leave the part's effects in place.
    const final = finalOver(step);
    const around = final ? lineage(step).slice(0, lineage(step).indexOf(final)) : lineage(step);
    const region = final ? around.at(-1)!.list : workflow.tree.root;
    if (!regions.has(region)) regions.set(region, failuresAfter(workflow, region));
    // A step in a handler that goes on to fail is a report or a compensation, and needs no undo.
    const handler = lineage(step).find(({ list }) => list.role === 'handler')?.list;
    const failing = regions.get(region)!(step);
    if (handler && failing && lineage(failing).some(({ list }) => list === handler)) continue;
    const race = [...around, ...(final ? [final] : [])].find(
      ({ written, inner }) => at(written, 'fork', 'compete') && inner.length > 1,
    );
    if (!failing && !race) continue;
    const task = callerOf(step);
    const threat = failing
      ? `${failing === step ? 'a later pass' : callerOf(failing).name} can fail once it is done`
      : `its branch can lose ${race!.name}`;
    yield {
      rule: 'effect-without-undo',
      task,
      message: `${task.name} has no undo, and ${threat}`,
      fix: recurs(step) ? RECURRING_FIX : undefined,
    };
  }
};

export const endWithUndos: FileCheck = function* (workflow) {
  const undos = succeededBefore(
    workflow,
    workflow.tree.tasks.filter((task) => hasUndo(task) && workflow.isReachable(task)),
  );
  for (const [task, handler] of workflow.handlers) {
    const earlier = undos.get(workflow.flow.of(task).begun);
    if (!earlier || isInUndo(task) || isAfterTheWork(workflow, task)) continue;
    const message = `the handler of ${task.name} completes the run while the undo of ${earlier.name} stands`;
    const { then } = handler.written;
    if (then === 'end' || (then === 'exit' && task.list.role === 'workflow'))
      yield { rule: 'end-with-undos', task, path: [...handler.path, 'then'], message };
    for (const inner of within(handler.list)) {
      const cases = Array.isArray(inner.written.switch) ? inner.written.switch : [];
      if (inner.written.then === 'end')
        yield { rule: 'end-with-undos', task: inner, path: [...inner.path, 'then'], message };
      else if (cases.some((item) => at(Object.values(item!)[0] as Json, 'then') === 'end'))
        yield { rule: 'end-with-undos', task: inner, message };
    }
  }
};

export const plainEnds: FileCheck = function* (workflow) {
  const undoable = workflow.tree.tasks.filter((task) => hasUndo(task) && workflow.isReachable(task));
  for (const { gate, key, answer } of givingUpIn(workflow)) {
    // A step that has said no had no effect, but its earlier passes did.
    const repeats = answer && lineage(answer).some((outer) => 'for' in outer.written && lineage(gate).includes(outer));
    const standing = undoable.filter((task) => repeats || task !== answer);
    const earlier = succeededBefore(workflow, standing).get(workflow.flow.of(gate).reached);
    if (!earlier) continue;
    const message = `${gate.name} completes the run while the undo of ${earlier.name} stands`;
    yield { rule: 'end-with-undos', task: gate, path: [...gate.path, ...key], message };
  }
};

export const recurringUndos: FileCheck = function* (workflow) {
  const recurs = recurrenceIn(workflow);
  for (const task of workflow.tree.tasks) {
    if (!hasUndo(task) || !workflow.isReachable(task) || workflow.isPastCommit(task) || !recurs(task)) continue;
    yield { rule: 'recurring-undo', task, message: `${task.name} recurs, and the undos of all its periods pile up` };
  }
};

const readsFact = (name: string) => (node: Node) =>
  node.kind === 'index' && fieldOf(node) === name && isVariable(node.target, 'undo');
const hasFallback = (root: Node) => contains(root, ({ kind }) => kind === 'alternative' || kind === 'if');

export const undoTiming: FileCheck = function* (workflow) {
  for (const task of workflow.tree.tasks) {
    if (!hasUndo(task) || !workflow.isReachable(task)) continue;
    if (at(task.written, 'undo', 'after') !== 'attempt') {
      const message = `the undo of ${task.name} is registered only once it has succeeded`;
      const isReconciled = workflow.setterOf(task, 'reconcile') ?? workflow.defaultsOf(task).reconciler;
      if (workflow.isEffect(task) && !isReconciled)
        yield { rule: 'undo-after-success', task, path: [...task.path, 'undo'], message };
      continue;
    }
    for (const step of task.undo!.tasks) {
      const { written } = step;
      if ('switch' in written) break;
      if ('if' in written) continue;
      const dotIsOutput = step.index === 0 && !at(written, 'input', 'from');
      const expressions = [...expressionsIn(written.with, [...step.path, 'with'], true)];
      // The service can do without the output.
      if (expressions.some(({ root }) => contains(root, readsFact('idempotencyKey')))) continue;
      const message = `${step.name} reads the output of ${task.name}, which is null if that failed`;
      const endpoint = at(written, 'with', 'endpoint', 'uri') ?? at(written, 'with', 'endpoint');
      if (dotIsOutput && typeof endpoint === 'string' && /^(?!\$\{).*\{\w+\}/.test(endpoint))
        yield { rule: 'undo-needs-output', task: step, path: [...step.path, 'with', 'endpoint'], message };
      for (const { root, path } of expressions) {
        const reads = contains(root, readsFact('output')) || (dotIsOutput && inputPathsOf(root).length > 0);
        if (reads && !hasFallback(root)) yield { rule: 'undo-needs-output', task: step, path, message };
      }
    }
  }
};

export const undoByHand: FileCheck = function* (workflow) {
  const effects = succeededBefore(workflow, bareEffects(workflow));
  for (const [task, handler] of workflow.handlers) {
    const earlier = effects.get(workflow.flow.of(task).begun);
    if (!earlier || !catchesAll(handler) || ![...within(handler.list)].some((one) => workflow.isEffect(one))) continue;
    const message = `${earlier.name} has no undo, so only a handler such as this can take it back`;
    yield { rule: 'undo-by-hand', task, path: handler.path, message };
  }
};

export const bugFaultsRun: FileCheck = function* ({ tree }) {
  if (!('document' in tree.source) || at(tree.source, 'document', 'metadata', 'onBug')) return;
  if (tree.tasks.some(hasUndo) && !expressionsIn(tree.source, []).next().done)
    yield { rule: 'bug-faults-run', path: ['document'], message: 'a failed expression would undo the run' };
};
