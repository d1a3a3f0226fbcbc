import { type Entry, isBase } from '../../journal/entries.ts';
import type { Write, Writer } from '../storage/committer.ts';
import type { RunRow, Standing } from '../storage/runs.ts';
import type { SealedRow } from '../storage/store.ts';
import type { Runtime } from './runtime.ts';

/** A run's `updatedAt` is refreshed this often while nothing else about its row changes. */
const STALE_AFTER = 1000;

/** Something that must be written in the same commit as a run's entries. */
export type SideWrite = Pick<Write, 'prepare' | 'apply'>;

/** Given when the run is to leave this process. */
export interface Release {
  wakeAt: number | null;
  /** Whether a command that waits for the run is a reason to wake it. */
  takesCommands: boolean;
}

export interface JournalOwner {
  /** Asked as each commit begins. */
  standing(): Standing & { release?: Release };
  committed(entries: Entry[], released: boolean): void;
  /** A new run could not be stored: for this error, or else because its id is taken. */
  refused(error?: Error): void;
}

const sameStanding = (one: RunRow, other: RunRow) =>
  one.status === other.status &&
  one.owner === other.owner &&
  one.base === other.base &&
  one.errorType === other.errorType &&
  one.attention === other.attention &&
  one.retryingSince === other.retryingSince;

/** Gathers what a run does into one row for each commit, and holds its side effects back until that row is on disk. */
export class Journal implements Writer {
  /** Whether the run is in the database. Until then `row.key` means nothing. */
  isStored: boolean;
  private isOver = false;
  private base: number;
  private entries: Entry[] = [];
  private sideWrites: SideWrite[] = [];
  private effects: (() => void)[] = [];

  constructor(
    private readonly runtime: Runtime,
    private readonly owner: JournalOwner,
    public row: RunRow,
    /** The row that entries are going into. */
    public seq: number,
  ) {
    this.isStored = seq > 0;
    this.base = row.base;
  }

  add(entry: Entry): void {
    if (isBase(entry)) this.base = this.seq;
    this.entries.push(entry);
    this.touch();
  }

  alsoWrite(write: SideWrite): void {
    this.sideWrites.push(write);
    this.touch();
  }

  /** Runs `effect` once everything added so far is on disk. */
  after(effect: () => void): void {
    this.effects.push(effect);
    this.touch();
  }

  /** Asks for a commit, if only to bring the run's standing up to date. */
  touch(): void {
    if (!this.isOver) this.runtime.committer.add(this);
  }

  takeWrite(): Write {
    const { store } = this.runtime;
    const { entries, sideWrites, effects, seq, row: before } = this;
    if (this.isOver) return { apply() {}, committed() {} };
    this.entries = [];
    this.sideWrites = [];
    this.effects = [];
    if (entries.length > 0) this.seq++;
    const { release, ...standing } = this.owner.standing();
    this.isOver = release !== undefined;
    const row = {
      ...before,
      ...standing,
      base: this.base,
      updatedAt: this.runtime.time.now(),
      owner: release ? null : before.owner,
    };
    const changed = !sameStanding(before, row) || row.updatedAt - before.updatedAt > STALE_AFTER;
    if (changed) this.row = row;
    const isFirst = seq === 0;
    let sealed: SealedRow | undefined;

    return {
      prepare: () => {
        const sealing = entries.length > 0 ? store.sealRow(row.id, seq, entries) : undefined;
        const waits = sideWrites.map((write) => write.prepare?.()).filter((wait) => wait !== undefined);
        if (sealing && 'then' in sealing) waits.push(sealing.then((done) => void (sealed = done)));
        else sealed = sealing;
        return waits.length > 0 ? Promise.all(waits).then(() => {}) : undefined;
      },
      apply: () => {
        row.wakeAt = release?.wakeAt ?? null;
        if (isFirst) this.row.key = store.runs.insert(row) ?? REFUSED;
        if ((row.key = this.row.key) === REFUSED) return;
        if (sealed) store.append(row.key, sealed);
        for (const write of sideWrites) write.apply();
        if (!isFirst && changed) store.runs.update(row);
        if (release?.takesCommands && store.hasCommands(row.key)) store.runs.wake(row.key);
      },
      committed: () => {
        if (this.row.key === REFUSED) return isFirst ? this.refuse() : undefined;
        this.isStored = true;
        this.owner.committed(entries, release !== undefined);
        for (const effect of effects) effect();
      },
      // Whoever starts a run is told of a failure. A run that has started must wait it out.
      failed: (error) => {
        if (isFirst) this.refuse(error);
        return isFirst;
      },
    };
  }

  private refuse(error?: Error): void {
    this.row.key = REFUSED;
    this.isOver = true;
    this.owner.refused(error);
  }
}

/** In place of the key of a run that was not stored. */
const REFUSED = -1;
