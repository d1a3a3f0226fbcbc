import type { Ending } from '../../../core/state.ts';
import type { Entry } from '../../journal/entries.ts';
import { RunLog } from '../../journal/run-log.ts';
import type { Family } from '../drivers/child.ts';
import type { Router } from '../events/router.ts';
import { LiveRun } from './live-run.ts';
import type { Residents } from './residents.ts';
import type { Links, Recovered, RunSetup } from './run-setup.ts';
import type { Runtime } from './runtime.ts';

const isReply = (entry: Entry) => entry.t === 'note' && entry.note.kind === 'reply';

/** A run's place among those that this process owns. */
export class Resident implements Links {
  readonly run: LiveRun;
  /** Orders the runs by their last commits. */
  usedAt: number;
  /** Set once it is on disk. */
  ending: Ending | undefined;
  /** For a new run: resolves with whether it was stored, or found its id taken. */
  readonly stored: Promise<boolean> | undefined;
  private settle: ((stored: boolean | Promise<boolean>) => void) | undefined;
  private readonly id: string;
  private readonly log: RunLog;

  constructor(
    runtime: Runtime,
    private readonly residents: Residents,
    setup: RunSetup,
    recovered?: Recovered,
  ) {
    this.id = setup.info.id;
    this.log = new RunLog(runtime, this.id, recovered?.entries);
    this.usedAt = residents.commits;
    if (!recovered) this.stored = new Promise((resolve) => (this.settle = resolve));
    this.run = new LiveRun(runtime, setup, this, recovered);
  }

  get router(): Router {
    return this.residents.router;
  }

  get isCrowded(): boolean {
    return this.residents.all.size > 2 * this.residents.mostWaiting;
  }

  family(): Family {
    return this.residents.starter.familyOf(this.id);
  }

  committed(entries: Entry[], released: boolean): void {
    const { residents } = this;
    this.settle?.(true);
    this.settle = undefined;
    this.log.write(entries);
    if (this.run.ending) this.ending ??= entries.findLast((entry) => entry.t === 'close')?.ending;
    this.usedAt = ++residents.commits;
    if (released) residents.afterRelease(this);
    if (released || this.run.ending || entries.some(isReply)) residents.watchers.changed(this.id);
  }

  refused(error?: Error): void {
    this.residents.all.delete(this.id);
    this.residents.adopted.delete(this.id);
    this.settle?.(error ? Promise.reject(error) : false);
    // Those who wait for the id were waiting for this run, and the one that has the id may have ended meanwhile.
    this.residents.watchers.changed(this.id);
  }
}
