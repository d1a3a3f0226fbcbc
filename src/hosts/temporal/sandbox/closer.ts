import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import {
  CancelledFailure,
  type ChildWorkflowHandle,
  condition,
  ContinueAsNew,
  makeContinueAsNewFunc,
  startChild,
  TemporalFailure,
  type Workflow,
  workflowInfo,
} from '@temporalio/workflow';
import { Failure, messageOf } from '../../../core/failure.ts';
import { notApplied } from '../../../core/notes.ts';
import { PAYLOAD_LIMIT } from '../../../core/payload.ts';
import { recordable } from '../../../core/recordable.ts';
import type { Ending, RunState } from '../../../core/state.ts';
import { type Command, isMissed } from '../../commands.ts';
import { type Allowance, type Allowed, failureWithin, resultWithin, type Room } from '../wire/overflow.ts';
import { brief } from '../wire/payloads.ts';
import { type ChildResult, COMMAND, REPAIR, repairIdOf, type ResumeState } from '../wire/protocol.ts';
import type { Blobs } from './blobs.ts';
import type { Children } from './children.ts';
import type { HostedRun } from './hosted-run.ts';
import type { WorkflowMailbox } from './mailbox.ts';
import type { Recorder } from './recorder.ts';
import type { RunLocks } from './run-locks.ts';
import type { SystemActivityRunner } from './system-activities.ts';
import { withTagsCarried } from './tags.ts';
import type { Timers } from './timers.ts';
import { sinks } from './worker-link.ts';

interface CloserDependencies {
  hosted: Omit<HostedRun, 'bug'>;
  mailbox: Pick<WorkflowMailbox, 'takeRest' | 'isCancelRequested'>;
  system: Pick<SystemActivityRunner, 'runLocal' | 'finish'>;
  blobs: Pick<Blobs, 'pack' | 'flush' | 'segments'>;
  recorder: Pick<Recorder, 'takeBuffered' | 'memo' | 'flush' | 'isDue' | 'logEnding'>;
  timers: Pick<Timers, 'deadlines'>;
  children: Pick<Children, 'definitions'>;
  locks: Pick<RunLocks, 'sent'>;
}

/** The run has undone itself, so its workflow may close with this failure. */
class Closed extends Error {
  constructor(readonly failure: TemporalFailure) {
    super('closed');
  }
}

/** A `TemporalFailure` would close the workflow with its undos not run. So every error but `Closed` fails only the task. */
export function throwToTemporal(thrown: unknown): never {
  if (thrown instanceof Closed) throw thrown.failure;
  if (thrown instanceof ContinueAsNew) throw thrown;
  const { name = 'Error', stack } = (thrown ?? {}) as Partial<Error>;
  const bug = { name: String(name), message: messageOf(thrown), stack: stack && String(stack) };
  sinks.blocked(thrown instanceof Failure ? { problem: recordable(thrown) } : bug);
  throw thrown instanceof TemporalFailure ? new Error(bug.message, { cause: thrown }) : thrown;
}

/** Ends a workflow execution. That takes a few system activities, during which commands may still arrive. */
export class Closer {
  constructor(
    private readonly dependencies: CloserDependencies,
    /** What the run may add to its parent's history. */
    private readonly allowance: Allowance | undefined,
  ) {}

  async restart(state: RunState): Promise<never> {
    const { hosted, mailbox, system, blobs, recorder, timers, locks } = this.dependencies;
    const suspended = hosted.isSuspended;
    if (locks.sent) await locks.sent;
    await system.finish();
    await blobs.flush(state);
    const more = { segments: blobs.segments, deadlines: timers.deadlines, suspended, trail: recorder.takeBuffered() };
    const commands: Command[] = [];
    let args: unknown[] | undefined;
    for (let late; (late = mailbox.takeRest()).length > 0 || !args;) {
      commands.push(...late);
      args = await this.nextArguments(state, { ...more, commands });
    }
    return makeContinueAsNewFunc(withTagsCarried(recorder.memo()))(...args);
  }

  async close(ending: Ending): Promise<unknown> {
    const { hosted, mailbox, system, blobs, recorder, locks } = this.dependencies;
    const { run } = hosted;
    if (locks.sent) await locks.sent;
    await system.finish();
    await blobs.flush(run.state);
    if (hosted.isRepair) {
      await this.handleLateCommands(ending);
      // A late resolve may have opened an incident.
      return run.state.incidents.length > 0 ? this.restart(run.state) : recorder.flush();
    }

    const result = ending.status === 'completed' ? ending.output : brief(ending.error, PAYLOAD_LIMIT * 0.75);
    const forParent = run.info.parent && (await blobs.pack(this.resultForParent(ending), [result, result]));
    if (ending.status === 'cancelled' && !mailbox.isCancelRequested) {
      await system.runLocal('cancelSelf');
      await condition(() => mailbox.isCancelRequested);
    }
    if (run.state.incidents.length === 0) await this.handleLateCommands(ending);
    const repair = run.state.incidents.length > 0 ? await this.startRepair(ending) : undefined;
    await this.handleLateCommands(ending, repair);

    recorder.logEnding(ending);
    if (ending.status === 'completed') {
      // TypeScript always writes the memo: a deploy may add or remove log lines, which must not change the commands.
      if (repair || recorder.isDue || hosted.program === 'code') recorder.flush({ repair: repair?.workflowId });
      return resultWithin(this.roomInParent(), ending.output, forParent);
    }
    const error = brief(ending.error, PAYLOAD_LIMIT * 0.75);
    const isCancelled = ending.status === 'cancelled';
    recorder.flush(
      { repair: repair?.workflowId },
      isCancelled ? { unwindCancelled: { error, legacy: forParent } } : {},
    );
    const more = forParent && { unwind: 1 as const, ...forParent };
    throw new Closed(
      isCancelled ? new CancelledFailure('cancelled') : failureWithin(this.roomInParent(), error, { more }),
    );
  }

  /** The arguments of the workflow execution that goes on from `state`. */
  private async nextArguments(state: RunState, more?: ResumeState): Promise<unknown[]> {
    const { hosted, children, blobs } = this.dependencies;
    const { input, ...info } = hosted.run.info;
    const next: ResumeState & Allowed = {
      info,
      program: hosted.program,
      allowance: this.allowance,
      state,
      definitions: children.definitions,
      ...more,
    };
    return [input, { unwind: 1, ...(await blobs.pack(next, input)) }];
  }

  /** A closed workflow takes no signals, and retention deletes it. The repair workflow stays open until all is repaired. */
  private async startRepair({ status }: Ending): Promise<ChildWorkflowHandle<Workflow>> {
    const { hosted, recorder } = this.dependencies;
    const { id, workflow } = hosted.run.info;
    const args = await this.nextArguments(hosted.run.state);
    const carried = withTagsCarried(recorder.memo({ of: { id, workflow, status } }));
    const start = (workflowId: string) =>
      startChild(REPAIR, { workflowId, args, ...carried, parentClosePolicy: 'ABANDON' });
    try {
      return await start(repairIdOf(id));
    } catch (error) {
      // An earlier run had this id, and still needs repair.
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      return start(`${repairIdOf(id)}:${workflowInfo().runId}`);
    }
  }

  private resultForParent(ending: Ending): ChildResult {
    const { epochs, answers, innerKeys } = ending;
    if (ending.status !== 'completed') return { epochs, answers, innerKeys };
    const { locks } = ending;
    if (!ending.undos?.length) return { epochs, answers, innerKeys, locks };
    const { hosted, children } = this.dependencies;
    const own = typeof hosted.program === 'object' ? { [hosted.run.info.definition!]: hosted.program } : {};
    return { epochs, answers, innerKeys, locks, undos: ending.undos, definitions: { ...children.definitions, ...own } };
  }

  /** What the run's result may take of its parent's history. */
  private roomInParent(): Room {
    const { parent, ...own } = workflowInfo();
    const { workflowId, runId } = parent ?? own;
    return { bytes: this.allowance?.result ?? Infinity, owner: { workflowId, runId, taskQueue: own.taskQueue } };
  }

  /** Passes each retry and resolve that came too late to the repair workflow, and notes the other commands as not applied. */
  private async handleLateCommands({ status }: Ending, repair?: ChildWorkflowHandle<Workflow>): Promise<void> {
    const { hosted, mailbox } = this.dependencies;
    const noteLate = (command: Command) => {
      if (!repair && 'target' in command) hosted.run.repairs.cameTooLate(command, 'ended');
      else if (isMissed(command, status)) hosted.run.noteNotApplied(notApplied(command, 'ended'));
    };
    for (let late; (late = mailbox.takeRest()).length > 0;) {
      for (const command of late) {
        if (!repair || !('target' in command)) noteLate(command);
        // The repair workflow has closed if the commands before this one left it nothing to repair.
        else await repair.signal(COMMAND, { unwind: 1, command }).catch(() => noteLate(command));
      }
    }
  }
}
