import { type NotApplied, notApplied } from '../../../core/notes.ts';
import { initialState, type RunState } from '../../../core/state.ts';
import type { StoredRun } from '../../../store/rows.ts';
import { type Command, isMissed } from '../../commands.ts';
import type { Entry } from '../../journal/entries.ts';
import type { Delivery, Records } from '../storage/records.ts';

/** The line of a run's history for a command that came to nothing. */
export const notAppliedEntry = (command: Command, why: NotApplied['why'], at: number): Entry =>
  ({ t: 'note', at, note: notApplied(command, why) }) as Entry;

/** What the history of a run that has ended says of a command that it had not read. */
export function entriesForLate(command: Command | Delivery, status: string, at: number): Entry[] {
  if (command.kind === 'child-closed' || !isMissed(command, status)) return [];
  return [notAppliedEntry(command, 'ended', at)];
}

/**
 * A run that ends with nothing to repair keeps no state. If an operator's resolve came just too late for it, and may have
 * doubled an undo, this makes the closing entry from which the run can read that resolve and open an incident.
 */
export async function reopened(records: Records, row: StoredRun): Promise<Entry[] | undefined> {
  const commands = await records.commands(row);
  if (!commands.some(({ command }) => command.kind === 'resolve' && command.undoneByHand !== undefined))
    return undefined;
  const { entries } = await records.history(row, 0, row.lastSeq);
  const { info } = entries.findLast((entry) => entry.t === 'start')!;
  const close = entries.findLast((entry) => entry.t === 'close')!;
  const state: RunState = { ...initialState(), ending: close.ending };
  for (const entry of entries) {
    if (entry.t === 'note' && entry.note.kind === 'incident')
      state.nextIncident = Math.max(state.nextIncident, Number(entry.note.incident.id.split('-').at(-1)) + 1);
    if (entry.t === 'message' && entry.message.kind === 'resolve' && entry.message.undoneByHand !== undefined)
      (state.undoneByHand ??= []).push(entry.message.target);
  }
  return [{ ...close, info, state }];
}
