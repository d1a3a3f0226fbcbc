// What a workflow module imports. Nothing here touches Node, so it can be bundled for a sandbox.

export type { TagValues } from '../core/tags.ts';
export type { Duration } from '../core/duration.ts';
export { Cancelled, Failure, type FailureOptions } from '../core/failure.ts';
export type { Json } from '../core/json.ts';
export type { Problem } from '../core/problem.ts';
export type { ReconcileAnswer, ReconcileQuestion } from '../core/reconcile.ts';
export type { UndoFacts } from '../core/unwind.ts';
export { type Workflow, workflow, type WorkflowOptions } from './define.ts';
export type { Messages } from './messages.ts';
export type { ScheduleOptions } from './schedule.ts';
export type { CallOptions, Run, RunningScope, UndoOptions } from './types.ts';
