import { onlyReads } from '../../../core/calls.ts';
import type { Json, JsonObject } from '../../../core/json.ts';
import type { StepPolicy } from '../../../core/policy.ts';
import type { Path } from '../../../dsl/diagnostic.ts';
import type { Defaults } from '../policies.ts';
import type { RuleName } from '../rules.ts';
import { Flow, type Point, spread } from './flow.ts';
import { callsFunction, type HandlerNode, isInUndo, lineage, resolve, type TaskNode, type Tree } from './tree.ts';

/** What a check found, located at `path` or else at the task's name. */
export interface FileIssue {
  rule: RuleName;
  task?: TaskNode;
  path?: Path;
  message: string;
  /** Advice in place of the rule's usual one. */
  fix?: string;
}

export type FileCheck = (workflow: WorkflowAnalysis) => Iterable<FileIssue>;

export const isStep = ({ written, inner }: TaskNode): boolean =>
  ('call' in written || 'run' in written) && !inner.length;

export const isConditional = (written: JsonObject): boolean => 'when' in written || 'exceptWhen' in written;

export const catchesAll = ({ filter, written }: HandlerNode): boolean =>
  Object.keys(filter).length === 0 && !isConditional(written);

/** The facts about a workflow file that its checks need. */
export class WorkflowAnalysis {
  readonly flow: Flow;
  readonly steps: TaskNode[];
  readonly handlers: [TaskNode, HandlerNode][];
  private readonly reachable: Map<Point, unknown>;
  private readonly uncommitted: Map<Point, unknown>;

  constructor(
    readonly tree: Tree,
    private readonly defaults: Defaults,
  ) {
    this.flow = new Flow(tree);
    this.reachable = spread([[this.flow.start, true]], 'next');
    this.uncommitted = spread([[this.flow.start, true]], 'next', ({ commits }) => !commits);
    const running = tree.tasks.filter((task) => this.isReachable(task));
    this.steps = running.filter(isStep);
    this.handlers = running.flatMap((task) => task.handlers.map((handler): [TaskNode, HandlerNode] => [task, handler]));
  }

  isReachable(task: TaskNode): boolean {
    return this.reachable.has(this.flow.of(task).reached);
  }

  /** Whether every path to the task passes a point of no return. */
  isPastCommit(task: TaskNode): boolean {
    return !this.uncommitted.has(this.flow.of(task).begun);
  }

  defaultsOf({ written }: TaskNode): StepPolicy {
    return typeof written.call === 'string' ? this.defaults(written.call) : {};
  }

  /**
   * The task whose setting `key` applies to a step: the outermost function call that sets it, or else the step itself.
   */
  setterOf(step: TaskNode, key: string): TaskNode | undefined {
    return lineage(step).findLast((task) => (task === step || callsFunction(task)) && key in task.written);
  }

  /** A step's `retry` or `timeout`, as the file gives it. */
  settingOf(step: TaskNode, key: 'retry' | 'timeout'): { task: TaskNode; value: JsonObject; path: Path } | undefined {
    const task = this.setterOf(step, key);
    return task && { task, value: this.named(key, task.written[key]), path: [...task.path, key] };
  }

  named(key: 'retry' | 'timeout', written: Json | undefined): JsonObject {
    return resolve(this.tree, key === 'retry' ? 'retries' : 'timeouts', written, [])[0];
  }

  /** The task itself or the nearest around it that has a deadline. */
  deadlineOver(task: TaskNode): TaskNode | undefined {
    return lineage(task).find(({ written }) => 'after' in this.named('timeout', written.timeout));
  }

  hasDeadline(task: TaskNode): boolean {
    return this.deadlineOver(task) !== undefined || ('timeout' in this.tree.source && !isInUndo(task));
  }

  needsNoUndo(step: TaskNode): boolean {
    const undo = this.setterOf(step, 'undo')?.written.undo;
    return undo === undefined ? this.defaultsOf(step).needsNoUndo === true : undo === false;
  }

  isEffect(task: TaskNode): boolean {
    if (!isStep(task)) return false;
    const { written } = task;
    const readOnly = this.setterOf(task, 'readOnly')?.written.readOnly ?? this.defaultsOf(task).readOnly;
    return !(readOnly ?? onlyReads(written.call, written.with));
  }
}
