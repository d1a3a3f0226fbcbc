import { type AddressedAnswer, changeLocks, type LockAnswer } from '../../../core/lock-rules.ts';
import { MemoryLocks } from '../../../core/memory-locks.ts';
import type { Note } from '../../../core/notes.ts';

/** The locks of all the runs of one schedule, and the answers that are on their way to those runs. */
export class Locks {
  private readonly table = new MemoryLocks();
  private readonly answers: AddressedAnswer[] = [];

  noted(note: Note): void {
    if (note.kind !== 'lock-wanted' && note.kind !== 'locks-released') return;
    this.answers.push(...this.table.apply(changeLocks(note.kind === 'lock-wanted' ? [note.request] : note.changes)));
  }

  takeAnswer(run: string): LockAnswer | undefined {
    const index = this.answers.findIndex((addressed) => addressed.run === run);
    return index < 0 ? undefined : this.answers.splice(index, 1)[0]!.answer;
  }
}
