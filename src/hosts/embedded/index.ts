import { randomUUID } from 'node:crypto';
import { Sealer } from '../../codec/sealer.ts';
import { EngineError } from '../../core/engine-error.ts';
import { Failure } from '../../core/failure.ts';
import type { Json } from '../../core/json.ts';
import type { Ending, RunEvent } from '../../core/state.ts';
import type { Pinned } from '../../dsl/definition.ts';
import { Secrets } from '../../steps/secrets.ts';
import { MACHINE_TIME } from '../../steps/time.ts';
import type { Backend, HostSetup, LoadedWorkflow, RedriveOptions, ReplayResult, StartSettings } from '../backend.ts';
import type { Command } from '../commands.ts';
import {
  type CauseGroup,
  type DueRuns,
  isFinished,
  type RunFilter,
  type RunStatus,
  type RunSummary,
  type RunView,
  type ViewDetail,
} from '../run-view.ts';
import { Duties } from './events/duties.ts';
import { causeGroups } from './operations/causes.ts';
import { dueRuns } from './operations/due.ts';
import { forceCancel } from './operations/force.ts';
import { checkReplay, query, show } from './operations/inspect.ts';
import { Pruning } from './operations/prune.ts';
import { noteRestore, release, releaseAll } from './operations/release.ts';
import { move, redrive } from './operations/rewrite.ts';
import { Isolation } from '../shared/isolation.ts';
import { WaitQueues } from '../shared/wait-queue.ts';
import { committerFor } from './running/committing.ts';
import { CrashGuard } from './running/crash-guard.ts';
import { readEnding, rowOf } from './running/reading.ts';
import { Residents } from './running/residents.ts';
import type { Runtime } from './running/runtime.ts';
import { Scheduler } from './running/scheduler.ts';
import { type Database, openDatabase, sqliteCode, storageError } from './storage/database.ts';
import { Owners } from './storage/owners.ts';
import { type RunRow, summaryOf } from './storage/runs.ts';
import { Store } from './storage/store.ts';

export interface EmbeddedOptions {
  file: string;
  create: boolean;
  mostResident: number;
}

/** Runs on SQLite, in this process. */
export class EmbeddedHost implements Backend {
  private readonly runtime: Runtime;
  private readonly residents: Residents;
  private readonly duties: Duties;
  private readonly scheduler: Scheduler;

  constructor(db: Database, setup: HostSetup, mostResident: number, time = MACHINE_TIME) {
    const store = new Store(db, new Sealer(setup.codec));
    const owners = new Owners(db);
    const committer = committerFor(db, { owners, log: setup.log, time }, (error) => this.failWatchers(error));
    this.runtime = {
      ...setup,
      time,
      store,
      owners,
      committer,
      crashGuard: new CrashGuard(owners, committer, setup.workflows),
      secrets: new Secrets(setup.secrets),
      waitQueues: new WaitQueues(),
      virtualWaitQueues: new WaitQueues(),
      isolation: new Isolation(time),
    };
    this.residents = new Residents(this.runtime, mostResident);
    setup.steps.sendToRun = (id, event) => this.residents.command(id, { kind: 'event', event });
    owners.buryDead();
    noteRestore(this.runtime);
    if (setup.resume) store.runs.wakeBlocked([...setup.workflows.keys()]);
    this.duties = new Duties(this.runtime, this.residents);
    this.scheduler = new Scheduler(this.runtime, this.residents, this.duties);
    this.scheduler.tick();
    if (time === MACHINE_TIME) this.scheduler.keepTicking();
  }

  /** For whoever brings a time of their own: takes up what is due, and says if all now waits for steps or the clock. */
  comeToRest(): boolean {
    const { all, loading } = this.residents;
    const isAtRest = () =>
      this.runtime.committer.isIdle &&
      this.duties.isIdle &&
      loading.size === 0 &&
      [...all.values()].every(({ run }) => run.isAtRest);
    if (isAtRest()) this.scheduler.tick();
    return isAtRest();
  }

  now(): number {
    return this.runtime.time.now();
  }

  isFailing(): boolean {
    return this.runtime.committer.isFailing;
  }

  /** Names the database in an error of SQLite's, such as one for a damaged page. */
  private readonly explain = (error: unknown): never => {
    throw sqliteCode(error) ? storageError(this.runtime.store.db.name, error) : error;
  };

  private readonly row = (id: string): RunRow => rowOf(this.runtime.store, id);

  start(workflow: LoadedWorkflow, id: string, input: Json, { virtualTime, trace }: StartSettings): Promise<void> {
    this.runtime.store.encryption.check();
    return this.residents.starter.start(workflow, id, input, virtualTime, trace && { trace }).catch(this.explain);
  }

  ending(id: string): Promise<Ending> {
    const { residents } = this;
    return residents.watchers.until(id, () => {
      if (residents.justEnded?.id === id) return residents.justEnded.ending;
      const resident = residents.all.get(id);
      return resident && !resident.run.ending
        ? undefined
        : (resident?.ending ?? readEnding(this.runtime.store, this.row(id)));
    });
  }

  async carryOn(id: string, { virtualTime }: { virtualTime?: boolean }): Promise<RunStatus> {
    const { residents } = this;
    await residents.adopt(id, virtualTime).catch(this.explain);
    return residents.watchers.until(id, () => {
      if (residents.all.has(id)) return undefined;
      const { key, status, owner, wakeAt } = this.row(id);
      if (owner !== null) return undefined;
      const hasStopped = isFinished(status)
        ? wakeAt === null && !this.runtime.store.runs.lines.has(key)
        : status === 'blocked' && (wakeAt ?? Infinity) > this.runtime.time.now();
      return hasStopped ? status : undefined;
    });
  }

  summary(id: string): Promise<RunSummary> {
    return Promise.resolve(id)
      .then((known) => summaryOf(this.row(known)))
      .catch(this.explain);
  }

  show(id: string, detail?: ViewDetail): Promise<RunView> {
    return show(this.runtime, () => this.row(id), detail).catch(this.explain);
  }

  async command(id: string, command: Command): Promise<void> {
    const { runtime, residents } = this;
    const isForced = command.kind === 'cancel' && command.force;
    await (isForced ? forceCancel(runtime, residents, id, command) : residents.command(id, command)).catch(
      this.explain,
    );
    // If this process took the run in, what came of the command is on disk with the next commit.
    if (this.residents.all.has(id)) await this.runtime.committer.write(() => {});
  }

  publish(event: RunEvent): Promise<void> {
    this.runtime.store.encryption.check();
    return this.residents.router.publish(event);
  }

  async query(id: string, name: string, input: Json): Promise<Json> {
    return query(this.runtime, this.row(id), name, input);
  }

  async update(id: string, name: string, input: Json): Promise<Json> {
    const { store } = this.runtime;
    const updateId = randomUUID();
    let from = store.lastSeq(this.row(id));
    await this.residents.command(id, { kind: 'update', id: updateId, name, input });
    const reply = await this.residents.watchers.until(id, async () => {
      const row = this.row(id);
      const { entries, lastSeq } = await store.history(row, { from });
      const found = entries.flatMap((entry) =>
        entry.t === 'note' && entry.note.kind === 'reply' && entry.note.id === updateId ? [entry.note] : [],
      )[0];
      if (found) return found;
      if (isFinished(row.status))
        throw new EngineError('conflict', `the run ${JSON.stringify(id)} ${row.status} before it answered`);
      return void (from = lastSeq);
    });
    if (reply.error) throw Failure.from(reply.error);
    return reply.output ?? null;
  }

  async redrive(id: string, options: RedriveOptions): Promise<void> {
    await redrive(this.runtime, this.row(id), options);
    await this.residents.poke(id);
  }

  async move(id: string, workflow: LoadedWorkflow, note: string | undefined): Promise<void> {
    await this.residents.starter.define(workflow.pinned!);
    await move(this.runtime, this.row(id), workflow, note);
    await this.residents.poke(id);
  }

  async release(id: string, note: string | undefined): Promise<void> {
    await release(this.runtime, [this.row(id)], note).catch(this.explain);
    await this.residents.poke(id);
  }

  releaseAll(note: string | undefined): Promise<number> {
    return releaseAll(this.runtime, note).catch(this.explain);
  }

  async replay(id: string): Promise<ReplayResult> {
    return checkReplay(this.runtime, this.row(id));
  }

  list(filter: RunFilter & { before?: string }, limit: number): Promise<RunSummary[]> {
    return Promise.resolve()
      .then(() => {
        if (filter.before !== undefined) this.row(filter.before);
        return this.runtime.store.runs.list(filter, limit, this.runtime.time.now()).map(summaryOf);
      })
      .catch(this.explain);
  }

  count(filter: RunFilter): Promise<number> {
    return Promise.resolve()
      .then(() => this.runtime.store.runs.count(filter, this.runtime.time.now()))
      .catch(this.explain);
  }

  async definition(id: string): Promise<{ hash: string; pinned: Pinned } | undefined> {
    const { definition: hash } = this.row(id);
    return hash === null ? undefined : { hash, pinned: await this.runtime.store.definitions.read(hash) };
  }

  due(): Promise<DueRuns[]> {
    return Promise.resolve().then(() => dueRuns(this.runtime.store.db, this.runtime.time.now()));
  }

  causes(retryingFor: number, limit: number): Promise<CauseGroup[]> {
    const { store, time } = this.runtime;
    return Promise.resolve().then(() => causeGroups(store.db, time.now() - retryingFor, limit));
  }

  async prune(age: number, dryRun: boolean): Promise<number> {
    return new Pruning(this.runtime, this.residents, this.runtime.time.now() - age).run(dryRun);
  }

  async close(grace: number): Promise<void> {
    const { committer, owners, store } = this.runtime;
    await this.scheduler.stop(grace);
    await this.runtime.steps.release();
    await this.duties.stop(grace);
    await committer.drain();
    this.failWatchers(
      new EngineError(
        'unavailable',
        'the engine was closed first. The run is intact, and goes on when an engine opens its database',
      ),
    );
    try {
      owners.leave();
    } finally {
      store.db.close();
    }
  }

  private failWatchers(error: Error): void {
    const { watchers } = this.residents;
    for (const id of watchers.runs) watchers.fail(id, error);
  }
}

export async function openEmbedded(
  setup: HostSetup,
  { file, create, mostResident }: EmbeddedOptions,
): Promise<Backend> {
  const db = await openDatabase(file, { create });
  try {
    return new EmbeddedHost(db, setup, mostResident);
  } catch (error) {
    db.close();
    throw storageError(file, error);
  }
}
