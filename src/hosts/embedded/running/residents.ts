import { EngineError } from '../../../core/engine-error.ts';
import type { Ending } from '../../../core/state.ts';
import type { Command } from '../../commands.ts';
import { Router } from '../events/router.ts';
import { replay } from '../../replay/replay.ts';
import { IN_PROCESS } from '../containment/container.ts';
import type { RunRow } from '../storage/runs.ts';
import { entriesForLate } from './late-commands.ts';
import { Handover } from './handover.ts';
import { PassingMap } from './passing-map.ts';
import { infoIn, programFor, readInfo, readRecent, rowOf } from './reading.ts';
import { Resident } from './resident.ts';
import type { Recovered, RunSetup } from './run-setup.ts';
import type { Runtime } from './runtime.ts';
import { Setbacks } from './setbacks.ts';
import { Starter } from './starter.ts';
import { Watchers } from './watchers.ts';

/** The runs that this process owns, and the ways in which a run becomes one. */
export class Residents {
  readonly all = new PassingMap<Resident>();
  readonly loading = new Map<string, Promise<void>>();
  /** Runs that this process was asked to work on, whatever their workflow. */
  readonly adopted = new Map<string, { virtualTime: boolean }>();
  readonly setbacks: Setbacks;
  readonly watchers = new Watchers();
  closing = false;
  commits = 0;
  /** The ending of the run that is being released, so that those who wait for it need not read it back. */
  justEnded: { id: string; ending: Ending } | undefined;
  readonly starter: Starter;
  readonly router: Router;
  private readonly handover: Handover;

  constructor(
    private readonly runtime: Runtime,
    readonly mostWaiting: number,
  ) {
    this.setbacks = new Setbacks(runtime.log);
    this.starter = new Starter(runtime, this);
    this.router = new Router(runtime, this);
    this.handover = new Handover(runtime);
  }

  /** Works on the run from now on, whenever no other process does. */
  async adopt(id: string, asked?: boolean): Promise<void> {
    // A new run that finds its id taken would take the adoption away with it.
    await this.whileStoring(id);
    const virtualTime = asked ?? this.adopted.get(id)?.virtualTime ?? false;
    this.adopted.set(id, { virtualTime });
    const run = this.all.get(id)?.run;
    if (run && virtualTime) Object.assign(run, { virtualTime }).reconsider();
    return this.load(id);
  }

  async command(id: string, command: Command): Promise<void> {
    const { store, committer } = this.runtime;
    const row = rowOf(store, id);
    // Sealed with a wrong key, the command would be one that the run's owner can never read.
    await store.history(row, { from: store.lastSeq(row) });
    const sealed = await store.sealCommand(id, { ...command, sentAt: this.runtime.time.now() });
    const retried = command.kind === 'retry' && command.target === '' && (await readInfo(store, row));
    await committer.write(() => {
      if (retried) this.runtime.crashGuard.forgive(retried);
      store.addCommand(row.key, sealed);
    });
    await this.poke(id);
  }

  /** Has a run look at its commands. One with no owner is taken in for that, even if its steps cannot run here. */
  async poke(id: string): Promise<void> {
    try {
      await this.load(id);
      // A new run can be seen on disk, and be sent a command, before it has heard of its first commit.
      await this.whileStoring(id);
      await this.all.get(id)?.run.mailbox.collect();
      this.setbacks.clear(id);
    } catch (error) {
      this.setbacks.add(id, error);
      if (!this.all.has(id)) this.watchers.fail(id, error);
    }
  }

  private whileStoring(id: string): Promise<unknown> | undefined {
    const resident = this.all.get(id);
    return resident?.run.journal.isStored ? undefined : resident?.stored?.catch(() => {});
  }

  /** Looks at up to `limit` runs that other processes could not go on with. Returns the ids of those that it reads. */
  takeOffered(limit: number): string[] {
    const offered = this.handover.nextOffered(limit, (id) => this.loading.has(id));
    const ours = offered.filter((id) => {
      const row = this.runtime.store.runs.byId(id);
      return row?.attention && this.executes(row);
    });
    for (const id of ours) this.load(id, true).catch((error) => this.setbacks.add(id, error));
    return ours;
  }

  /** Takes in a run, if it has no owner. One that `isOffered` is taken only if it can go on here. */
  load(id: string, isOffered = false): Promise<void> {
    if (this.all.has(id) || this.closing) return Promise.resolve();
    if (!this.loading.has(id))
      this.loading.set(
        id,
        this.readAndClaim(id, isOffered).finally(() => this.loading.delete(id)),
      );
    return this.loading.get(id)!;
  }

  private executes({ id, workflow }: RunRow): boolean {
    return this.adopted.has(id) || (this.runtime.resume && this.runtime.workflows.has(workflow));
  }

  private async readAndClaim(id: string, isOffered: boolean): Promise<void> {
    const { store, committer, owners, crashGuard } = this.runtime;
    const row = rowOf(store, id);
    if (row.owner !== null) return;
    const [{ entries, lastSeq, base }, letters, heartbeats, program] = await Promise.all([
      readRecent(store, row),
      store.commands(row, 0),
      store.heartbeats(row),
      programFor(this.runtime, row),
    ]);
    const info = infoIn(entries, row);
    if (!info) return this.tidyEnded(row, lastSeq, letters);
    if (!program) {
      if (this.executes(row))
        throw new EngineError(
          'not-found',
          `the run ${JSON.stringify(id)} needs the TypeScript workflow ${row.workflow}, which is not loaded`,
        );
      return;
    }
    if (this.closing) return;
    owners.join();
    crashGuard.refresh();
    const safe = crashGuard.safeProgram(info, program);
    const replayed = await crashGuard.watch(info, undefined, () => replay(IN_PROCESS, entries, info, safe));
    if (this.closing || (isOffered && !this.handover.accepts(row, { replayed, entries }))) return;
    if (!(await committer.write(() => store.runs.claim(row.key, lastSeq, owners.id)))) return;
    const setup = {
      row: { ...row, base, owner: owners.id },
      info,
      program,
      executes: this.executes(row),
      virtualTime: this.adopted.get(id)?.virtualTime ?? false,
    };
    const { run } = this.admit(setup, { replayed, entries, lastSeq, letters, heartbeats });
    // One that came while the run was being read found no owner to tell.
    await run.mailbox.collect().catch((error) => this.setbacks.add(id, error));
  }

  /** Drops the commands that came too late for a run with nothing left to repair, and says so in its history. */
  private async tidyEnded(
    { key, id, wakeAt, status }: RunRow,
    lastSeq: number,
    letters: Recovered['letters'],
  ): Promise<void> {
    const { store, committer, time } = this.runtime;
    this.adopted.delete(id);
    // A process of the last release may have ended the run, and left its place in a line behind.
    if (wakeAt === null && letters.length === 0 && !store.runs.lines.has(key)) return;
    const entries = letters.flatMap(({ command }) => entriesForLate(command, status, time.now()));
    const sealed = entries.length > 0 ? await store.sealRow(id, lastSeq + 1, entries) : undefined;
    await committer.write((rows) => {
      if (!store.runs.claim(key, lastSeq, null)) return;
      if (sealed) rows.add(key, sealed);
      for (const letter of letters) store.removeCommand(letter.id);
      store.runs.wakeIfCommanded(key);
    });
    this.watchers.changed(id);
  }

  admit(setup: RunSetup, recovered?: Recovered): Resident {
    const resident = new Resident(this.runtime, this, setup, recovered);
    this.all.set(setup.info.id, resident);
    if (this.closing) resident.run.leave();
    return resident;
  }

  afterRelease({ run, ending }: Resident): void {
    const { id, parent } = run.info;
    this.all.delete(id);
    this.handover.offerIfBlocked(run.journal.row);
    if (!ending) return;
    if (run.journal.row.attention === 0) this.adopted.delete(id);
    this.justEnded = { id, ending };
    this.watchers.changed(id);
    this.justEnded = undefined;
    if (parent && this.all.has(parent.id)) void this.poke(parent.id);
  }
}
