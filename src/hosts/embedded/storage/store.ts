import { type Sealer, type Stored, unencoded } from '../../../codec/sealer.ts';
import { EngineError } from '../../../core/engine-error.ts';
import { stringifyRecord } from '../../../core/json-text.ts';
import type { Json } from '../../../core/json.ts';
import type { Ending, RunEvent } from '../../../core/state.ts';
import type { Command } from '../../commands.ts';
import type { Entry } from '../../journal/entries.ts';
import { redact } from '../../journal/redact.ts';
import type { SealedRow } from './appender.ts';
import { BusinessKeys } from './business-keys.ts';
import type { Database } from './database.ts';
import { Definitions } from './definitions.ts';
import { EncryptionGuard } from './encryption-guard.ts';
import { eventPlace, Events } from './events.ts';
import { Outbox } from './outbox.ts';
import { pack, type Packed, unpack } from './packing.ts';
import { Receipts } from './receipts.ts';
import { type RunRow, Runs } from './runs.ts';
import { Schedules } from './schedules.ts';

type RunIdentity = Pick<RunRow, 'key' | 'id'>;

export interface History {
  entries: Entry[];
  /** The row that each entry came from. */
  rows: number[];
  lastSeq: number;
  /** Some entries are outlines, for want of a key. */
  encoded: boolean;
}

export type ChildClosed = { kind: 'child-closed'; operation: string; runId: string; ending: Ending };

/** What waits in the table of commands. */
export type Delivery = (Command | ChildClosed) & { sentAt: number; /** Of a published event. */ eventId?: number };

type CommandRow = { id: number; stored: Stored } & (
  { eventId: null } | { eventId: number; identity: string; at: number }
);

/** A part of a long history ends with the row that brings it to either of these. */
const PART_BYTES = 1 << 20;
const PART_ROWS = 500;

const journalPlace = (id: string, seq: number) => `the history of run ${JSON.stringify(id)}, part ${seq}`;
const commandPlace = (id: string) => `a command for run ${JSON.stringify(id)}`;
const progressPlace = (id: string, step: string) => `the progress of ${step} in run ${JSON.stringify(id)}`;

/** All that is stored. Sealing is apart from writing, because a codec may be slow and a transaction must not be. */
export class Store {
  readonly runs: Runs;
  /** Runs up to `lastRun` were stored in format 1, where a key's window was for ever unless it was set. */
  readonly upgrade: { at: number; lastRun: number };
  readonly businessKeys: BusinessKeys;
  readonly definitions: Definitions;
  readonly encryption: EncryptionGuard;
  readonly events: Events;
  readonly outbox: Outbox;
  readonly receipts: Receipts;
  readonly schedules: Schedules;
  private readonly statements;

  constructor(
    readonly db: Database,
    readonly sealer: Sealer,
  ) {
    this.runs = new Runs(db);
    this.encryption = new EncryptionGuard(db, sealer);
    this.upgrade = db.prepare<[], Store['upgrade']>('SELECT at, last_run AS lastRun FROM upgrade').get()!;
    this.businessKeys = new BusinessKeys(db);
    this.definitions = new Definitions(db, sealer);
    this.events = new Events(db, sealer);
    this.outbox = new Outbox(db);
    this.receipts = new Receipts(db);
    this.schedules = new Schedules(db);
    this.statements = {
      rows: db.prepare<[number, number, number], SealedRow>(
        'SELECT seq, entries, outline FROM journal WHERE run = ? AND seq BETWEEN ? AND ? ORDER BY seq',
      ),
      sizes: db
        .prepare<[number, number, number], number>(
          'SELECT octet_length(entries) FROM journal WHERE run = ? AND seq BETWEEN ? AND ? ORDER BY seq',
        )
        .pluck(),
      lastSeq: db.prepare<[number], number>('SELECT max(seq) FROM journal WHERE run = ?').pluck(),
      addCommand: db.prepare('INSERT INTO commands (run, command) VALUES (?, ?)'),
      removeCommand: db.prepare('DELETE FROM commands WHERE id = ?'),
      commands: db.prepare<[number, number], CommandRow>(
        `SELECT commands.id, coalesce(command, events.event) AS stored, events.id AS eventId, identity, at
        FROM commands LEFT JOIN events ON events.id = commands.event
        WHERE run = ? AND commands.id > ? ORDER BY commands.id`,
      ),
      commanded: db
        .prepare<[string, number], string>(
          'SELECT DISTINCT runs.id FROM commands CROSS JOIN runs ON key = run WHERE owner = ? AND commands.id > ?',
        )
        .pluck(),
      lastCommand: db.prepare<[], number | null>('SELECT max(id) FROM commands').pluck(),
      beat: db.prepare('INSERT OR REPLACE INTO heartbeats VALUES (?, ?, ?, ?)'),
      forgetBeat: db.prepare('DELETE FROM heartbeats WHERE run = ? AND step = ?'),
      beats: db.prepare<[number], { step: string; at: number; progress: Stored }>(
        'SELECT step, at, progress FROM heartbeats WHERE run = ?',
      ),
      version: db.prepare<[], number>('PRAGMA data_version').pluck(),
    };
  }

  /** Changes whenever another connection commits. */
  get version(): number {
    return this.statements.version.get()!;
  }

  sealRow(id: string, seq: number, entries: Entry[]): SealedRow | Promise<SealedRow> {
    if (this.sealer.encodes) return this.encodeRow(id, seq, entries);
    return { seq, entries: unencoded(pack(entries)), outline: null };
  }

  private encodeRow(id: string, seq: number, entries: Entry[]): SealedRow | Promise<SealedRow> {
    const sealed = this.sealer.seal(pack(entries), journalPlace(id, seq));
    const outlines = stringifyRecord(entries.map(redact));
    if (sealed instanceof Promise) return sealed.then((stored) => ({ seq, entries: stored, outline: outlines }));
    return { seq, entries: sealed, outline: outlines };
  }

  lastSeq({ key }: RunIdentity): number {
    return this.statements.lastSeq.get(key)!;
  }

  /** With `outlines`, a process that has no key gets those in place of an error. */
  async history({ key, id }: RunIdentity, { from = 0, to = Infinity, outlines = false } = {}): Promise<History> {
    const stored = this.statements.rows.all(key, from, to);
    if (stored.length === 0 || stored.some(({ seq }, index) => seq !== from + index)) {
      throw new EngineError(
        'encoding',
        `cannot read the history of run ${JSON.stringify(id)}: a part of it is missing`,
      );
    }
    const useOutlines = outlines && !this.sealer.encodes;
    const packed = await Promise.all(
      stored.map((row) =>
        this.sealer.open<Packed[]>((useOutlines && row.outline) || row.entries, journalPlace(id, row.seq)),
      ),
    );
    const parts = packed.map(unpack);
    return {
      entries: parts.flat(),
      rows: parts.flatMap((part, index) => part.map(() => from + index)),
      lastSeq: from + stored.length - 1,
      encoded: useOutlines && stored.some((row) => row.outline !== null),
    };
  }

  /** The history up to the row `to`, in parts of a bounded size. Rows never change, so the parts fit together. */
  async *historyInParts(run: RunIdentity, { to = this.lastSeq(run), outlines = false } = {}): AsyncIterable<History> {
    let from = 0;
    do {
      let [rows, bytes] = [0, 0];
      for (const size of this.statements.sizes.iterate(run.key, from, to))
        if (++rows === PART_ROWS || (bytes += size) >= PART_BYTES) break;
      yield await this.history(run, { from, to: from + rows - 1, outlines });
      from += rows;
    } while (from <= to);
  }

  async sealCommand(id: string, command: Delivery): Promise<Stored> {
    return this.sealer.seal(command, commandPlace(id));
  }

  addCommand(key: number, command: Stored): void {
    this.statements.addCommand.run(key, command);
    this.runs.wake(key);
  }

  removeCommand(id: number): void {
    this.statements.removeCommand.run(id);
  }

  commands({ key, id }: RunIdentity, after: number): Promise<{ id: number; command: Delivery }[]> {
    const rows = this.statements.commands.all(key, after);
    const open = async (row: CommandRow): Promise<Delivery> => {
      if (row.eventId === null) return this.sealer.open<Delivery>(row.stored, commandPlace(id));
      const event = await this.sealer.open<RunEvent>(row.stored, eventPlace(row.identity));
      return { kind: 'event', event, published: true, sentAt: row.at, eventId: row.eventId };
    };
    return Promise.all(rows.map(async (row) => ({ id: row.id, command: await open(row) })));
  }

  /** The ids of the owner's runs that got a command after the one numbered `after`, and the number to go on from. */
  commanded(owner: string, after: number): { ids: string[]; last: number } {
    const last = this.statements.lastCommand.get() ?? after;
    return { ids: last > after ? this.statements.commanded.all(owner, after) : [], last: Math.max(last, after) };
  }

  async sealProgress(id: string, step: string, progress: Json | undefined): Promise<Stored> {
    return this.sealer.seal({ progress }, progressPlace(id, step));
  }

  beat(key: number, step: string, at: number, progress: Stored): void {
    this.statements.beat.run(key, step, at, progress);
  }

  forgetBeat(key: number, step: string): void {
    this.statements.forgetBeat.run(key, step);
  }

  /** The latest heartbeat of each step that has one. Without the key, only its time. */
  async heartbeats({ key, id }: RunIdentity): Promise<Map<string, { at: number; progress?: Json }>> {
    const beats = this.statements.beats.all(key).map(async ({ step, at, progress }) => {
      const readable = typeof progress === 'string' || this.sealer.encodes;
      return [
        step,
        { at, ...(readable && (await this.sealer.open<{ progress?: Json }>(progress, progressPlace(id, step)))) },
      ] as const;
    });
    return new Map(await Promise.all(beats));
  }
}
