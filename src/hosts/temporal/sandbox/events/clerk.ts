import { condition, continueAsNew, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import { LETTER } from '../../wire/events.ts';
import { ours, type Parcel } from '../../wire/protocol.ts';
import { Runner } from '../errands.ts';
import { Parcels } from '../parcels.ts';

/** A workflow that keeps a state, and changes it as letters come and as time passes. */
export interface Clerk<State, Letter> {
  initial(): State;
  read(state: State, letter: Letter): void;
  /** When it next has something to do. With undefined, it has nothing to remember either, and closes. */
  dueAt(state: State): number | undefined;
  /** Does a bounded piece of that. Letters wait meanwhile. */
  work(state: State, errands: Runner): Promise<void>;
}

type Carried<State, Letter> = { state: State; letters: Letter[] };

export function workflowOf<State, Letter>(clerk: Clerk<State, Letter>) {
  return async (parcel?: Parcel<Carried<State, Letter>>): Promise<void> => {
    const letters: Letter[] = [];
    setHandler(defineSignal<[unknown]>(LETTER), (given) => {
      const letter = ours<{ letter: Letter }>(given)?.letter;
      if (letter) letters.push(letter);
    });
    const errands = new Runner();
    const parcels = new Parcels(errands);
    const carried = parcel ? await parcels.unpack(parcel) : { state: clerk.initial(), letters: [] };
    const { state } = carried;
    letters.unshift(...carried.letters);
    await parcels.tidy({ segments: [] });

    // A state so large that it fills a history by itself must not keep the work from being done.
    for (let rounds = 0; rounds < 2 || !workflowInfo().continueAsNewSuggested; rounds++) {
      for (const letter of letters.splice(0)) clerk.read(state, letter);
      const wait = (clerk.dueAt(state) ?? NaN) - Date.now();
      if (Number.isNaN(wait)) return;
      if (wait <= 0) await clerk.work(state, errands);
      else if (wait === Infinity) await condition(() => letters.length > 0);
      else await condition(() => letters.length > 0, wait);
    }
    for (;;) {
      const next = { state, letters: [...letters] };
      const packed = await parcels.pack(next, null);
      if (letters.length === next.letters.length) return continueAsNew(packed);
      if ('kept' in packed) await errands.run('release', packed.kept);
    }
  };
}
