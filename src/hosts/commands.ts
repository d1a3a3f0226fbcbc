import { EngineError } from '../core/engine-error.ts';
import type { Message } from '../core/notes.ts';

/** What an operator or a client sends a run. `note` goes into its history. */
export type Command = (Message | { kind: 'suspend' } | { kind: 'resume' }) & { note?: string };

/** Whether anyone needs to hear that a run ended with this status before it read the command. */
export function isMissed(command: Command, status: string): boolean {
  if (command.kind === 'event') return !command.published;
  if (command.kind === 'lock') return false;
  // The caller of an update is refused.
  return command.kind === 'cancel' ? status !== 'cancelled' : command.kind !== 'update';
}

export const PAST_COMMIT = 'it is past its point of no return';

/** Whether what a replay has found is that the code does not match the run's history. */
export const isMismatch = (problem: string | undefined): boolean =>
  problem?.startsWith('urn:unwind:error:replay-mismatch') ?? false;

export const cannotForce = (id: string, reason: string): EngineError =>
  new EngineError('conflict', `the run ${JSON.stringify(id)} cannot be cancelled, even by force: ${reason}`);
