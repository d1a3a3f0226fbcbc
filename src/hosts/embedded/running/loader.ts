import { EngineError } from '../../../core/engine-error.ts';
import { messageOf } from '../../../core/failure.ts';
import type { RunRow, StoredRun } from '../../../store/rows.ts';
import { Unreachable } from '../../../store/store.ts';
import { replay } from '../../replay/replay.ts';
import { Backoff } from '../../shared/backoff.ts';
import { IN_PROCESS } from '../containment/container.ts';
import type { StoredCommand } from '../storage/records.ts';
import type { Adoptions } from './adoptions.ts';
import { entriesForLate } from './late-commands.ts';
import { infoIn, programFor, readRecent } from './reading.ts';
import type { RunCache } from './run-cache.ts';
import type { Recovered } from './run-setup.ts';
import type { Runtime } from './runtime.ts';
import type { Watchers } from './watchers.ts';

const FIRST_PAUSE = 100;
const LONGEST_PAUSE = 30_000;

/** Reads runs back from the store, claims them, and has them look at their commands. */
export class Loader {
  private readonly loads = new Map<string, Promise<void>>();
  /** The runs whose data could not be read, which may be for a moment, as when a key service is down, or for good. */
  private readonly failures = new Map<string, Backoff>();

  constructor(
    private readonly runtime: Runtime,
    private readonly cache: RunCache,
    private readonly adoptions: Adoptions,
    private readonly watchers: Watchers,
  ) {}

  /** How many runs are being read. */
  get loading(): number {
    return this.loads.size;
  }

  /** The ids of the runs whose last reading failed. */
  get failing(): string[] {
    return [...this.failures.keys()];
  }

  isLoading(id: string): boolean {
    return this.loads.has(id);
  }

  isBackingOff(id: string): boolean {
    return this.failures.get(id)?.isWaiting ?? false;
  }

  async allLoaded(): Promise<void> {
    await Promise.allSettled(this.loads.values());
  }

  /** Works on the run from now on, whenever no other process does. */
  async adopt(id: string, virtualTime?: boolean): Promise<void> {
    // A new run that finds its id taken would hide the stored run that has it.
    await this.cache.storing(id)?.catch(() => {});
    this.adoptions.add(id, virtualTime);
    if (this.adoptions.hasVirtualTime(id)) this.cache.get(id)?.useVirtualTime();
    return this.load(id);
  }

  /** Has a run look at its commands. A run with no owner is claimed for that, even if its steps cannot run here. */
  async wake(id: string): Promise<void> {
    try {
      // Another process can see a new run, and send it a command, before the run has heard of its first commit.
      const storing = this.cache.storing(id);
      if (storing) await storing.catch(() => {});
      // A reading that is under way may have begun before the write that this call follows.
      if (this.loads.has(id)) await this.loads.get(id)!.catch(() => {});
      await this.load(id);
      // The run may be released before it has read its commands. It is claimed again once that release is durable.
      while ((await this.cache.get(id)?.readCommands()) === false) {
        await this.runtime.committer.flushed();
        await this.load(id);
      }
      this.failures.delete(id);
    } catch (error) {
      this.backOff(id, error);
      if (!this.cache.has(id) && !(error instanceof Unreachable)) this.watchers.fail(id, error);
    }
  }

  /** Replays a run that has no owner, and claims it only if `accepts` says so. */
  tryOut(id: string, accepts: (row: RunRow, recovered: Recovered) => boolean): void {
    this.load(id, accepts).catch((error: unknown) => this.backOff(id, error));
  }

  private backOff(run: string, error: unknown): void {
    const backoff = this.failures.get(run) ?? new Backoff(FIRST_PAUSE, LONGEST_PAUSE);
    if (!backoff.isFailing)
      this.runtime.log({ at: new Date().toISOString(), level: 'error', run, message: messageOf(error) });
    backoff.fail();
    this.failures.set(run, backoff);
  }

  private load(id: string, accepts?: Parameters<Loader['tryOut']>[1]): Promise<void> {
    if (this.cache.has(id) || this.cache.isClosing) return Promise.resolve();
    if (!this.loads.has(id))
      this.loads.set(
        id,
        this.readAndClaim(id, accepts).finally(() => this.loads.delete(id)),
      );
    return this.loads.get(id)!;
  }

  private async readAndClaim(id: string, accepts?: Parameters<Loader['tryOut']>[1]): Promise<void> {
    const { runtime, cache, adoptions } = this;
    const { store, records, committer, crashGuard } = runtime;
    const asOf = adoptions.latest;
    const row = await records.find(id);
    if (row.owner !== null) return;
    const [{ entries, base }, commands, heartbeats, program] = await Promise.all([
      readRecent(records, row),
      records.commands(row),
      records.heartbeats(row),
      programFor(runtime, row),
    ]);
    const info = infoIn(entries, row);
    if (!info) {
      adoptions.remove(id, asOf);
      return this.tidyEnded(row, commands);
    }
    if (!program && adoptions.executes(row))
      throw new EngineError(
        'not-found',
        `the run ${JSON.stringify(id)} needs the TypeScript workflow ${row.workflow}, which is not loaded`,
      );
    if (!program || cache.isClosing) return;

    const [session] = await Promise.all([store.join(), crashGuard.refresh()]);
    const safe = crashGuard.safeProgram(info, program);
    const replayed = await crashGuard.watchReplay(info, () => replay(IN_PROCESS, entries, info, safe));
    const recovered = { replayed, entries, commands, heartbeats };
    if (cache.isClosing || accepts?.(row, recovered) === false) return;
    const { key, lastSeq } = row;
    const epoch = await committer.apply({ kind: 'claim', key, lastSeq, owner: session.owner });
    if (epoch === null) return;

    // A start of this id may have begun before the run was stored. That start is about to be refused.
    while (cache.storing(id)) await cache.storing(id)!.catch(() => {});
    // If the lease has lapsed meanwhile, the run is freed with the other runs of that session.
    if (session !== store.session) return;
    const journal = { run: row, columns: { ...row, base }, claim: { key, epoch }, seq: lastSeq + 1 };
    const setup = {
      info,
      program,
      journal,
      executes: adoptions.executes(row),
      virtualTime: adoptions.hasVirtualTime(id),
    };
    // A command that came while the run was being read found no owner to tell.
    await cache
      .addClaimed(setup, recovered)
      .readCommands()
      .catch((error: unknown) => this.backOff(id, error));
  }

  /** Drops the commands that came too late for a run with nothing left to repair, and says so in its history. */
  private async tidyEnded(
    { key, id, wakeAt, status, lastSeq, queues }: StoredRun,
    commands: StoredCommand[],
  ): Promise<void> {
    const { records, committer, time } = this.runtime;
    // A process of version 0.1 may have ended the run, and left its place in a queue behind.
    if (wakeAt === null && commands.length === 0 && queues === 0) return;
    const entries = commands.flatMap(({ command }) => entriesForLate(command, status, time.now()));
    const row = entries.length > 0 ? await records.sealRow(id, lastSeq + 1, entries) : undefined;
    const consumed = commands.map((command) => command.id);
    await committer.apply({ kind: 'amend', key, lastSeq, row, consumed, wakeAt: null });
    this.watchers.changed(id);
  }
}
