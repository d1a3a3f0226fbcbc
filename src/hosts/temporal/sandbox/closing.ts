import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import {
  CancelledFailure,
  type ChildWorkflowHandle,
  condition,
  makeContinueAsNewFunc,
  startChild,
  type Workflow,
  workflowInfo,
} from '@temporalio/workflow';
import { notApplied } from '../../../core/notes.ts';
import { PAYLOAD_LIMIT } from '../../../core/payload.ts';
import type { Ending, RunState } from '../../../core/state.ts';
import { type Command, isMissed } from '../../commands.ts';
import { type Allowed, failureWithin, resultWithin, type Room } from '../wire/overflow.ts';
import { brief } from '../wire/payloads.ts';
import { type ResumeState, COMMAND, type ChildResult, REPAIR, repairIdOf } from '../wire/protocol.ts';
import type { Execution } from './execution.ts';
import { Closed } from './thrown.ts';

// The ways in which an execution ends. Each takes a few errands, during which commands may still arrive.

/** The arguments of the execution that goes on from `state`. */
async function argumentsFor(execution: Execution, state: RunState, more?: ResumeState): Promise<unknown[]> {
  const { input, ...info } = execution.run.info;
  const { definitions, carried } = execution;
  const next: ResumeState & Allowed = {
    info,
    program: carried.program,
    allowance: carried.allowance,
    state,
    definitions,
    ...more,
  };
  return [input, { unwind: 1, ...(await execution.parcels.pack(next, input)) }];
}

export async function restart(execution: Execution, state: RunState): Promise<never> {
  const { mailbox, parcels, journal, timers, suspended } = execution;
  await execution.errands.finish();
  await parcels.tidy(state);
  const more = { segments: parcels.segments, deadlines: timers.deadlines, suspended, trail: journal.trail.take() };
  const commands: Command[] = [];
  let args: unknown[] | undefined;
  for (let late; (late = mailbox.takeRest()).length > 0 || !args;) {
    commands.push(...late);
    args = await argumentsFor(execution, state, { ...more, commands });
  }
  return makeContinueAsNewFunc({ memo: journal.memo() })(...args);
}

/** A closed workflow takes no signals, and is deleted in time. This one stays open until all is repaired. */
async function startRepair(execution: Execution, { status }: Ending): Promise<ChildWorkflowHandle<Workflow>> {
  const { id, workflow } = execution.run.info;
  const args = await argumentsFor(execution, execution.run.state);
  const memo = execution.journal.memo({ of: { id, workflow, status } });
  const start = (workflowId: string) => startChild(REPAIR, { workflowId, args, memo, parentClosePolicy: 'ABANDON' });
  try {
    return await start(repairIdOf(id));
  } catch (error) {
    // An earlier run had this id, and still needs repair.
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    return start(`${repairIdOf(id)}:${workflowInfo().runId}`);
  }
}

function legacyOf({ run, carried, definitions }: Execution, ending: Ending): ChildResult {
  const { epochs, answers, innerKeys } = ending;
  if (ending.status !== 'completed' || !ending.undos?.length) return { epochs, answers, innerKeys };
  const own = typeof carried.program === 'object' ? { [run.info.definition!]: carried.program } : {};
  return { epochs, answers, innerKeys, undos: ending.undos, definitions: { ...definitions, ...own } };
}

/** What the run's result may take of its parent's history. */
function roomInParent({ carried }: Execution): Room {
  const { parent, ...own } = workflowInfo();
  const { workflowId, runId } = parent ?? own;
  return { bytes: carried.allowance?.result ?? Infinity, owner: { workflowId, runId, taskQueue: own.taskQueue } };
}

/** Passes the repairs that came too late for this execution to the repair workflow, and notes the other commands. */
async function passOnLate(
  execution: Execution,
  { status }: Ending,
  repair?: ChildWorkflowHandle<Workflow>,
): Promise<void> {
  const noteLate = (command: Command) => {
    if (!repair && 'target' in command) execution.run.repairs.cameTooLate(command, 'ended');
    else if (isMissed(command, status)) execution.run.noteNotApplied(notApplied(command, 'ended'));
  };
  for (let late; (late = execution.mailbox.takeRest()).length > 0;) {
    for (const command of late) {
      if (!repair || !('target' in command)) noteLate(command);
      // It has closed if the commands before this one left it nothing to repair.
      else await repair.signal(COMMAND, { unwind: 1, command }).catch(() => noteLate(command));
    }
  }
}

export async function close(execution: Execution, ending: Ending): Promise<unknown> {
  const { run, mailbox, parcels, journal, errands, isRepair } = execution;
  execution.suspended = false;
  await errands.finish();
  await parcels.tidy(run.state);
  if (isRepair) {
    await passOnLate(execution, ending);
    // A late resolve may have opened an incident.
    return run.state.incidents.length > 0 ? restart(execution, run.state) : journal.perform();
  }

  const result = ending.status === 'completed' ? ending.output : brief(ending.error, PAYLOAD_LIMIT * 0.75);
  const legacy = run.info.parent && (await parcels.pack(legacyOf(execution, ending), [result, result]));
  if (ending.status === 'cancelled' && !mailbox.isCancelRequested) {
    await errands.run('cancelSelf');
    await condition(() => mailbox.isCancelRequested);
  }
  if (run.state.incidents.length === 0) await passOnLate(execution, ending);
  const repair = run.state.incidents.length > 0 ? await startRepair(execution, ending) : undefined;
  await passOnLate(execution, ending, repair);

  journal.ended(ending);
  if (ending.status === 'completed') {
    // Code may have logged, and whether it did must not decide whether there is a record.
    if (repair || journal.isDue || execution.carried.program === 'code')
      journal.perform({ repair: repair?.workflowId });
    return resultWithin(roomInParent(execution), ending.output, legacy);
  }
  const error = brief(ending.error, PAYLOAD_LIMIT * 0.75);
  const isCancelled = ending.status === 'cancelled';
  journal.perform({ repair: repair?.workflowId }, isCancelled ? { unwindCancelled: { error, legacy } } : {});
  const more = legacy && { unwind: 1 as const, ...legacy };
  throw new Closed(
    isCancelled ? new CancelledFailure('cancelled') : failureWithin(roomInParent(execution), error, { more }),
  );
}
