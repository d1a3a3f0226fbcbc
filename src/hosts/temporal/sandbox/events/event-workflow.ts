import { condition, continueAsNew, defineSignal, patched, setHandler, workflowInfo } from '@temporalio/workflow';
import { MESSAGE } from '../../wire/events.ts';
import { sizeOf } from '../../wire/payloads.ts';
import { ours, type PayloadRef } from '../../wire/protocol.ts';
import { SystemActivityRunner } from '../system-activities.ts';
import { Blobs } from '../blobs.ts';

/** A larger state is made smaller before it is passed on, since the next history begins with it. */
const MOST_BYTES_CARRIED = 1_000_000;

/** The SDK ends workflow code that computes for 5 s on end, and thousands of letters may have waited for a worker. */
const LETTERS_AT_ONCE = 100;

export const RESTART = Symbol('restart');

/** A workflow that keeps a state, and changes it as letters come and as time passes. */
export interface EventWorkflow<State, Letter> {
  initial(): State;
  read(state: State, letter: Letter): void;
  /** When it next has something to do. With undefined, it has nothing to remember either, and closes. */
  dueAt(state: State): number | undefined;
  /**
   * Does a bounded piece of that. Letters wait meanwhile. Work that may take long can watch `isCrowded`, which says
   * that letters have made the history long, and give up with `RESTART`.
   */
  work(state: State, errands: SystemActivityRunner, isCrowded: () => boolean): Promise<typeof RESTART | void>;
  /** Puts with keepers what the next execution does not need at once. */
  shrink?(state: State, errands: SystemActivityRunner): Promise<void>;
}

type SavedState<State, Letter> = { state: State; letters: Letter[] };

export function workflowOf<State, Letter>(clerk: EventWorkflow<State, Letter>) {
  return async (parcel?: PayloadRef<SavedState<State, Letter>>): Promise<void> => {
    const letters: Letter[] = [];
    let hasHadLetters = false;
    const isCrowded = () => hasHadLetters && workflowInfo().continueAsNewSuggested;
    setHandler(defineSignal<[unknown]>(MESSAGE), (given) => {
      const letter = ours<{ letter: Letter }>(given)?.letter;
      if (letter) letters.push(letter);
      hasHadLetters = true;
    });
    const errands = new SystemActivityRunner();
    const blobs = new Blobs(errands);
    const carried = parcel ? await blobs.unpack(parcel, { whole: true }) : { state: clerk.initial(), letters: [] };
    const { state } = carried;
    letters.unshift(...carried.letters);
    await blobs.flush({ segments: [] });

    const readLetters = async () => {
      while (letters.length > LETTERS_AT_ONCE && patched('unwind:clerks-pause')) {
        for (const letter of letters.splice(0, LETTERS_AT_ONCE)) clerk.read(state, letter);
        await errands.runLocal('record', null);
      }
      for (const letter of letters.splice(0)) clerk.read(state, letter);
    };

    // A state so large that it fills a history by itself must not keep the work from being done.
    for (let rounds = 0; rounds < 2 || !workflowInfo().continueAsNewSuggested; rounds++) {
      await readLetters();
      const wait = (clerk.dueAt(state) ?? NaN) - Date.now();
      if (Number.isNaN(wait)) return;
      if (wait <= 0) {
        if ((await clerk.work(state, errands, isCrowded)) === RESTART) break;
      } else if (wait === Infinity) await condition(() => letters.length > 0);
      else await condition(() => letters.length > 0, wait);
    }
    for (;;) {
      if (sizeOf([state, letters]) > MOST_BYTES_CARRIED && patched('unwind:clerks-shrink')) {
        do {
          await readLetters();
          await clerk.shrink?.(state, errands);
        } while (letters.length > 0);
      }
      const next = { state, letters: [...letters] };
      const packed = await blobs.pack(next, null);
      if (letters.length === next.letters.length) return continueAsNew(packed);
      if ('kept' in packed) await errands.runLocal('release', packed.kept);
    }
  };
}
