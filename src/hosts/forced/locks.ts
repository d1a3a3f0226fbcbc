import type { RunState } from '../../core/state.ts';
import type { Entry } from '../journal/entries.ts';

/** Brings the run's own lock up to date with its history, so that the run releases it after its undos. */
export function restoreLock(state: RunState, entries: Entry[]): void {
  for (const entry of entries) {
    if (entry.t === 'note' && entry.note.kind === 'lock-wanted') {
      const { key, request } = entry.note;
      // Temporal may record the answer before the note.
      if (state.lock?.at !== request.at)
        state.lock = { key, name: request.name, at: request.at, status: state.lock ? 'lost' : 'waiting' };
    }
    const message = entry.t === 'message' ? entry.message : entry.t === 'command' ? entry.command : undefined;
    if (message?.kind === 'lock' && message.status === 'granted' && (state.lock ?? message).at === message.at)
      state.lock = { key: state.lock?.key ?? '', name: message.name, at: message.at, status: 'held' };
  }
}
