import { type Sealer, type Stored, unencoded } from '../../../codec/sealer.ts';
import { EngineError } from '../../../core/engine-error.ts';
import { identityOf } from '../../../core/inbox.ts';
import { stringifyRecord } from '../../../core/json-text.ts';
import type { Json } from '../../../core/json.ts';
import { keyOf } from '../../../core/keys.ts';
import type { Ending, RunEvent } from '../../../core/state.ts';
import type { CommandRow, JournalRow, RunRow, SealedEvent, StoredRun } from '../../../store/rows.ts';
import type { Store } from '../../../store/store.ts';
import type { EffectOf } from '../../../store/writes.ts';
import type { Command } from '../../commands.ts';
import type { Entry } from '../../journal/entries.ts';
import { redact } from '../../journal/redact.ts';
import { outlineOf, pack, type Packed, unpack } from './packing.ts';

/** A run, as far as its records need to know it. */
export type RunRef = Pick<RunRow, 'key' | 'id'>;

export interface History {
  entries: Entry[];
  /** The row that each entry came from. */
  rows: number[];
  lastSeq: number;
  /** Some entries are redacted, for want of a key. */
  encoded: boolean;
}

export type ChildClosed = { kind: 'child-closed'; operation: string; runId: string; ending: Ending };

/** What waits in the table of commands. */
export type Delivery = (Command | ChildClosed) & { sentAt: number; /** Of a published event. */ eventId?: number };

export interface StoredCommand {
  id: number;
  command: Delivery;
}

/** A part of a long history ends with the row that brings it to either of these. */
const PART_BYTES = 1 << 20;
const PART_ROWS = 500;

// A codec binds what it encodes to these texts, so they are part of the stored format.
const journalPlace = (id: string, seq: number) => `the history of run ${JSON.stringify(id)}, part ${seq}`;
const commandPlace = (id: string) => `a command for run ${JSON.stringify(id)}`;
const progressPlace = (id: string, step: string) => `the progress of ${step} in run ${JSON.stringify(id)}`;
export const eventPlace = (identity: string): string => `the event ${identity}`;

/** Takes what runs record through the codec: it encodes what is to be written, and reads and decodes what is stored. */
export class Records {
  private mayWriteAsIs: boolean;

  constructor(
    private readonly store: Store,
    readonly sealer: Sealer,
    /** Starts the runs that applications' transactions have committed. */
    private readonly moveStaged?: () => Promise<void> | undefined,
  ) {
    this.mayWriteAsIs = sealer.encodes;
  }

  /** Throws if there is no such run. */
  async find(id: string): Promise<StoredRun> {
    const run = (await this.store.findRun(id)) ?? (await this.moveStaged?.()?.then(() => this.store.findRun(id)));
    if (run) return run;
    const removed = await this.store.removedRun(id);
    if (!removed) throw new EngineError('not-found', `there is no run ${JSON.stringify(id)} in ${this.store.name}`);
    const ending = `was ${removed.status} at ${new Date(removed.endedAt).toISOString()}`;
    throw new EngineError(
      'removed',
      `the run ${JSON.stringify(id)} ${ending} and has since been removed. Its id cannot be used again`,
    );
  }

  /** Keeps a process that was not given the key from adding runs and events in the clear to an encrypted database. */
  async refuseIfKeyIsMissing(): Promise<void> {
    // The store is asked once, since this is on the path of every start.
    if (!this.mayWriteAsIs && (await this.store.isEncrypted()))
      throw new EngineError(
        'encoding',
        `the runs in ${this.store.name} are encrypted, and no key was given, so this would be stored in the clear: set UNWIND_KEYS or give the codec, or use another database`,
      );
    this.mayWriteAsIs = true;
  }

  /** Throws unless this process can read the run. What it wrote with a wrong key, the run's owner could never read. */
  async refuseIfKeyIsWrong(run: StoredRun): Promise<void> {
    await this.history(run, run.lastSeq, run.lastSeq);
  }

  /** Not a promise unless the codec makes it one, since this is on the path of every commit. */
  sealRow(id: string, seq: number, entries: Entry[]): JournalRow | Promise<JournalRow> {
    const packed = pack(entries);
    if (!this.sealer.encodes) return { seq, entries: unencoded(packed), redacted: null };
    const sealed = this.sealer.seal(packed, journalPlace(id, seq));
    const redacted = stringifyRecord(packed.map(outlineOf));
    if (sealed instanceof Promise) return sealed.then((stored) => ({ seq, entries: stored, redacted }));
    return { seq, entries: sealed, redacted };
  }

  /** The rows from `from` to `to`. With `mayRedact`, a process that has no key gets redacted entries, and no error. */
  async history({ key, id }: RunRef, from: number, to: number, { mayRedact = false } = {}): Promise<History> {
    const stored = await this.store.journal(key, from, to);
    if (stored.length === 0 || stored.length !== to - from + 1)
      throw new EngineError(
        'encoding',
        `cannot read the history of run ${JSON.stringify(id)}: a part of it is missing`,
      );
    const isRedacted = mayRedact && !this.sealer.encodes;
    const parts = await Promise.all(
      stored.map(async ({ seq, entries, redacted }) => {
        const open = (text: Stored) => this.sealer.open<Packed[]>(text, journalPlace(id, seq)).then(unpack);
        return isRedacted && redacted ? (await open(redacted)).map(redact) : open(entries);
      }),
    );
    return {
      entries: parts.flat(),
      rows: parts.flatMap((part, index) => part.map(() => from + index)),
      lastSeq: to,
      encoded: isRedacted && stored.some((row) => row.redacted !== null),
    };
  }

  async entriesIn(run: RunRef, seq: number): Promise<Entry[]> {
    return (await this.history(run, seq, seq)).entries;
  }

  /** The whole history, redacted if there is no key, in parts of a bounded size. Rows never change, so the parts fit. */
  async *historyInParts(run: StoredRun): AsyncIterable<History> {
    let from = 0;
    do {
      let [rows, bytes] = [0, 0];
      for (const size of await this.store.journalSizes(run.key, from, Math.min(run.lastSeq, from + PART_ROWS - 1))) {
        rows++;
        if ((bytes += size) >= PART_BYTES) break;
      }
      yield await this.history(run, from, from + rows - 1, { mayRedact: true });
      from += rows;
    } while (from <= run.lastSeq);
  }

  async commandEffect(id: string, command: Delivery): Promise<EffectOf<'command'>> {
    return { kind: 'command', run: id, command: await this.sealer.seal(command, commandPlace(id)) };
  }

  async commands({ key, id }: RunRef, after = 0): Promise<StoredCommand[]> {
    const open = async (row: CommandRow): Promise<Delivery> => {
      if (row.eventId === null) return this.sealer.open<Delivery>(row.stored, commandPlace(id));
      const event = await this.sealer.open<RunEvent>(row.stored, eventPlace(row.identity));
      return { kind: 'event', event, published: true, sentAt: row.at, eventId: row.eventId };
    };
    const rows = await this.store.commands(key, after);
    return Promise.all(rows.map(async (row) => ({ id: row.id, command: await open(row) })));
  }

  async sealEvent(event: RunEvent): Promise<SealedEvent> {
    const identity = keyOf(identityOf(event));
    return { identity, stored: await this.sealer.seal(event, eventPlace(identity)) };
  }

  async sealProgress(id: string, step: string, progress: Json | undefined): Promise<Stored> {
    return this.sealer.seal({ progress }, progressPlace(id, step));
  }

  /** The latest heartbeat of each step that has one. Without the key, only its time. */
  async heartbeats({ key, id }: RunRef): Promise<Map<string, { at: number; progress?: Json }>> {
    const beats = (await this.store.heartbeats(key)).map(async ({ step, at, progress }) => {
      const isReadable = typeof progress === 'string' || this.sealer.encodes;
      const opened = isReadable && (await this.sealer.open<{ progress?: Json }>(progress, progressPlace(id, step)));
      return [step, { at, ...opened }] as const;
    });
    return new Map(await Promise.all(beats));
  }
}
