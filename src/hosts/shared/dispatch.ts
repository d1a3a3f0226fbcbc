import type { Message, Resolution } from '../../core/notes.ts';
import type { Command } from '../commands.ts';

/** What dispatching needs to know of a run. `Step` is the host's own object for a step in progress. */
export interface CommandTarget<Step> {
  hasEnded: boolean;
  isSuspended: boolean;
  isCommitted: boolean;
  /** Whether the id names an incident, or a wait between tries of a `try` body. The workflow handles those itself. */
  workflowHandles(id: string): boolean;
  findStep(id: string): Step | undefined;
}

/** What a host is to do with a command. */
export type Dispatch<Step> =
  /** Hand the message to the workflow. With `resumes`, also end the run's suspension. */
  | { action: 'deliver'; message: Message & Pick<Command, 'note' | 'receipt'>; resumes?: boolean }
  | { action: 'suspend' | 'resume' }
  | { action: 'retry-step'; step: Step }
  | { action: 'resolve-step'; step: Step; resolution: Resolution }
  /** The command asked to run the code again after a bug, which has happened by the time that the command is read. */
  | { action: 'none' }
  | { action: 'refuse'; why: 'ended' }
  | { action: 'refuse'; why: 'gone' | 'busy'; message: Message };

/** Decides where a command goes, on every host. It changes nothing. */
export function dispatch<Step extends { readonly isBeingResolved: boolean }>(
  command: Command,
  run: CommandTarget<Step>,
): Dispatch<Step> {
  if (command.kind === 'retry' || command.kind === 'resolve') {
    if (run.workflowHandles(command.target)) return { action: 'deliver', message: command };
    if (command.target === '') return { action: 'none' };
    const step = run.findStep(command.target);
    // The operator and the run may both have made the undo, and the workflow opens an incident for that.
    if (!step && command.kind === 'resolve' && command.undoneByHand !== undefined)
      return { action: 'deliver', message: command };
    if (!step || step.isBeingResolved) return { action: 'refuse', why: step ? 'busy' : 'gone', message: command };
    if (command.kind === 'retry') return { action: 'retry-step', step };
    return { action: 'resolve-step', step, resolution: command.resolution ?? { status: 'succeeded', output: null } };
  }
  // The caller of an update waits for a reply, and the workflow gives one even after its end.
  if (run.hasEnded && command.kind !== 'update') return { action: 'refuse', why: 'ended' };
  if (command.kind === 'suspend' || command.kind === 'resume') return { action: command.kind };
  const resumes = command.kind === 'cancel' && run.isSuspended && !run.isCommitted;
  return { action: 'deliver', message: command, resumes };
}
