import { condition, continueAsNew, defineSignal, patched, setHandler, workflowInfo } from '@temporalio/workflow';
import { MESSAGE } from '../../wire/events.ts';
import { sizeOf } from '../../wire/payloads.ts';
import { ours, type PayloadRef } from '../../wire/protocol.ts';
import { Blobs } from '../blobs.ts';
import { SystemActivityRunner } from '../system-activities.ts';

/** A larger state is shrunk before continuing as new, since the next history begins with it. */
const MOST_BYTES_CARRIED = 1_000_000;

/** The SDK limits how long workflow code computes on end, and thousands of messages may have waited for a worker. */
const MESSAGES_AT_ONCE = 100;

export const RESTART = Symbol('restart');

/** A workflow that keeps a state, and changes it as messages come and as time passes. */
export interface EventWorkflow<State, Message> {
  initial(): State;
  read(state: State, message: Message): void;
  /** When the workflow next has work to do. Undefined if it also has nothing to remember, and is to close. */
  dueAt(state: State): number | undefined;
  /**
   * Does a bounded piece of the work that is due. Messages wait meanwhile. Work that may take long can watch
   * `isCrowded`, which says that messages have made the history long, and return `RESTART` to continue as new.
   */
  work(state: State, system: SystemActivityRunner, isCrowded: () => boolean): Promise<typeof RESTART | void>;
  /** Moves into blobs what the next execution does not need at once. */
  shrink?(state: State, system: SystemActivityRunner): Promise<void>;
}

/** Histories hold these members, and a signal's `letter`, by name. */
type SavedState<State, Message> = { state: State; letters: Message[] };

export function workflowOf<State, Message>(workflow: EventWorkflow<State, Message>) {
  return async (ref?: PayloadRef<SavedState<State, Message>>): Promise<void> => {
    const messages: Message[] = [];
    let hasHadMessages = false;
    const isCrowded = () => hasHadMessages && workflowInfo().continueAsNewSuggested;
    setHandler(defineSignal<[unknown]>(MESSAGE), (given) => {
      const message = ours<{ letter: Message }>(given)?.letter;
      if (message) messages.push(message);
      hasHadMessages = true;
    });
    const system = new SystemActivityRunner();
    const blobs = new Blobs(system);
    const saved = ref ? await blobs.unpack(ref, { whole: true }) : { state: workflow.initial(), letters: [] };
    const { state } = saved;
    messages.unshift(...saved.letters);
    await blobs.flush({ segments: [] });

    const readMessages = async () => {
      while (messages.length > MESSAGES_AT_ONCE && patched('unwind:clerks-pause')) {
        for (const message of messages.splice(0, MESSAGES_AT_ONCE)) workflow.read(state, message);
        await system.runLocal('record', null);
      }
      for (const message of messages.splice(0)) workflow.read(state, message);
    };

    // A state so large that it fills a history by itself must not keep the work from being done.
    for (let rounds = 0; rounds < 2 || !workflowInfo().continueAsNewSuggested; rounds++) {
      await readMessages();
      const wait = (workflow.dueAt(state) ?? NaN) - Date.now();
      if (Number.isNaN(wait)) return;
      if (wait <= 0) {
        if ((await workflow.work(state, system, isCrowded)) === RESTART) break;
      } else if (wait === Infinity) await condition(() => messages.length > 0);
      else await condition(() => messages.length > 0, wait);
    }
    for (;;) {
      if (sizeOf([state, messages]) > MOST_BYTES_CARRIED && patched('unwind:clerks-shrink')) {
        do {
          await readMessages();
          await workflow.shrink?.(state, system);
        } while (messages.length > 0);
      }
      const next = { state, letters: [...messages] };
      const packed = await blobs.pack(next, null);
      if (messages.length === next.letters.length) return continueAsNew(packed);
      if ('kept' in packed) await system.runLocal('release', packed.kept);
    }
  };
}
