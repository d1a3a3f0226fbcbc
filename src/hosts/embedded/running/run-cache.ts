import type { Ending } from '../../../core/state.ts';
import type { Entry } from '../../journal/entries.ts';
import { RunLog } from '../../journal/run-log.ts';
import type { OtherRuns } from '../drivers/child.ts';
import type { Adoptions } from './adoptions.ts';
import { LiveRun } from './live-run.ts';
import type { Recovered, RunHooks, RunSetup } from './run-setup.ts';
import type { Runtime } from './runtime.ts';
import { ShortLivedMap } from './short-lived-map.ts';
import type { Watchers } from './watchers.ts';

/** A run in memory, and what the cache knows of its commits. */
interface CachedRun {
  run: LiveRun;
  /** Orders the runs by their last commits. */
  usedAt: number;
  /** Set once the ending is durable. */
  ending: Ending | undefined;
  /** For a new run until its first commit: resolves with whether it was stored, or found its id taken. */
  storing: Promise<boolean> | undefined;
}

const isReply = (entry: Entry) => entry.t === 'note' && entry.note.kind === 'reply';

/** The runs that this process owns. They are all in memory, and a run that is evicted is released. */
export class RunCache {
  private readonly runs = new ShortLivedMap<CachedRun>();
  private commits = 0;
  private commitsAtEviction = 0;
  private closing = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly watchers: Watchers,
    private readonly adoptions: Adoptions,
    private readonly otherRuns: OtherRuns,
    /** How many runs may stay while they wait for a timer or an event. */
    readonly mostWaiting: number,
  ) {}

  get isClosing(): boolean {
    return this.closing;
  }

  has(id: string): boolean {
    return this.runs.has(id);
  }

  get(id: string): LiveRun | undefined {
    return this.runs.get(id)?.run;
  }

  all(): LiveRun[] {
    return Array.from(this.runs.values(), ({ run }) => run);
  }

  endingOf(id: string): Ending | undefined {
    return this.runs.get(id)?.ending;
  }

  /** Set while the run is new and has not had its first commit. It rejects if the run cannot be stored. */
  storing(id: string): Promise<boolean> | undefined {
    return this.runs.get(id)?.storing;
  }

  /** Starts a run in memory. It has no effect before its first commit. Resolves with false if its id is taken. */
  addNew(setup: RunSetup): Promise<boolean> {
    let settle: (isStored: boolean | Promise<boolean>) => void;
    const storing = new Promise<boolean>((resolve) => (settle = resolve));
    this.add(setup, undefined, storing, settle!);
    return storing;
  }

  /** Goes on with a run that has just been claimed. */
  addClaimed(setup: RunSetup, recovered: Recovered): LiveRun {
    return this.add(setup, recovered);
  }

  /** Releases the waiting runs that are over the limit. Returns the idle runs that are queued at dependencies. */
  evict(): LiveRun[] | undefined {
    // A run comes to rest with a commit, so a crowd in which nothing happens costs nothing.
    if (this.commits === this.commitsAtEviction) return undefined;
    this.commitsAtEviction = this.commits;
    const waiting = [];
    const queued = [];
    for (const cached of this.runs.values()) {
      if (!cached.run.isIdle) continue;
      if (cached.run.isQueued) queued.push(cached.run);
      else waiting.push(cached);
    }
    if (waiting.length > this.mostWaiting)
      for (const { run } of waiting.sort((one, other) => other.usedAt - one.usedAt).slice(this.mostWaiting))
        run.leave();
    return queued;
  }

  /** For when this process's lease has lapsed. Attempts in flight are stopped, and their outcomes are not recorded. */
  dropAll(): void {
    for (const run of this.all()) run.journal.refuse();
  }

  /** Every run leaves once its attempts have ended, and so does any that is added later. */
  close(): void {
    this.closing = true;
    for (const { run } of this.runs.values()) run.leave();
  }

  private add(
    setup: RunSetup,
    recovered: Recovered | undefined,
    storing?: Promise<boolean>,
    settle?: (isStored: boolean | Promise<boolean>) => void,
  ): LiveRun {
    const { id } = setup.info;
    const log = new RunLog(this.runtime, setup.info, recovered?.entries);
    const hooks: RunHooks = {
      otherRuns: this.otherRuns,
      isCrowded: this.runs.size > 2 * this.mostWaiting,
      committed: (entries, isReleased) => {
        if (cached.storing && setup.executes && (setup.virtualTime || !this.runtime.resume))
          this.adoptions.add(id, setup.virtualTime);
        if (cached.storing) settle!(true);
        cached.storing = undefined;
        log.write(entries);
        this.afterCommit(cached, entries, isReleased);
      },
      refused: (error) => {
        this.runs.delete(id);
        settle?.(error && cached.storing ? Promise.reject(error) : false);
        // Callers who wait for this id now wait for the stored run that has it, which may have ended meanwhile.
        this.watchers.changed(id);
      },
    };
    const run = new LiveRun(this.runtime, setup, hooks, recovered);
    const cached: CachedRun = { run, usedAt: this.commits, ending: undefined, storing };
    this.runs.set(id, cached);
    if (this.closing) run.leave();
    return run;
  }

  private afterCommit(cached: CachedRun, entries: Entry[], isReleased: boolean): void {
    const { run } = cached;
    const { id, parent } = run.info;
    cached.usedAt = ++this.commits;
    if (run.ending) cached.ending ??= entries.findLast((entry) => entry.t === 'close')?.ending;
    // Callers who wait for the ending get it while the run is still here, and need not read it back.
    if (cached.ending || entries.some(isReply)) this.watchers.changed(id);
    if (!isReleased) return;
    this.runs.delete(id);
    if (cached.ending && !run.journal.needsAttention) this.adoptions.remove(id);
    this.watchers.changed(id);
    if (cached.ending && parent && this.runs.has(parent.id)) void this.otherRuns.wake([parent.id]);
  }
}
