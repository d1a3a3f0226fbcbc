import { patched, workflowInfo } from '@temporalio/workflow';
import { LOCK_CHANGE } from '../../../core/lock.ts';
import type { Note } from '../../../core/notes.ts';
import type { SystemActivityRunner } from './system-activities.ts';

const CHANGES_IN_AN_ACTIVITY = 100;

/** While a history is replayed, `patched` only reads it. The history does not have the key. */
export const recordedLock = (): string | undefined =>
  workflowInfo().unsafe.isReplaying && patched(LOCK_CHANGE) ? '' : undefined;

/** Sends a run's changes to the workflows of its locks, in order. */
export class RunLocks {
  private last: Promise<unknown> | undefined;

  constructor(
    private readonly system: Pick<SystemActivityRunner, 'runLocal' | 'runRegular'>,
    private readonly bug: (error: unknown) => void,
  ) {}

  /** Await it before the execution closes. Undefined if nothing was sent. */
  get sent(): Promise<unknown> | undefined {
    return this.last;
  }

  noted(note: Note): void {
    const { system } = this;
    if (note.kind === 'lock-wanted') this.last = system.runLocal('askForLock', note.request).catch(this.bug);
    if (note.kind !== 'locks-released') return;
    for (let start = 0; start < note.changes.length; start += CHANGES_IN_AN_ACTIVITY) {
      const some = note.changes.slice(start, start + CHANGES_IN_AN_ACTIVITY);
      // A local activity would free the lock even if its workflow task was then lost. The next try of that task may
      // find a cancel, and run the undos.
      this.last = Promise.resolve(this.last)
        .then(() => system.runRegular('changeLocks', some))
        .catch(this.bug);
    }
  }
}
