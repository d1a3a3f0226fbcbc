import { EngineError } from '../../../core/engine-error.ts';
import { messageOf } from '../../../core/failure.ts';
import type { Agenda } from '../../../store/rows.ts';
import { Handover } from './handover.ts';
import { Intake, type IntakeSources } from './intake.ts';
import type { Runtime } from './runtime.ts';
import { StoredQueues } from './stored-queues.ts';
import type { Watchers } from './watchers.ts';

const TICK = 50;
const TICKS_BETWEEN_REAPS = 5;
/** How many runs that callers wait for, and that are not in memory, are read again in each tick. */
const WATCHED_FOR_EACH_TICK = 200;

export interface SchedulerParts extends Pick<IntakeSources, 'cache' | 'loader' | 'adoptions'> {
  watchers: Watchers;
  limiters: { tick(agenda: Agenda): Promise<void> };
  background: { tick(agenda: Agenda): Promise<void> };
}

/**
 * Notices what no run of this process can: commands from other processes, owners that have died, and runs with no owner
 * whose time has come. No run's own progress waits for it.
 */
export class Scheduler {
  private timer: NodeJS.Timeout | undefined;
  private ticking: Promise<void> | undefined;
  private ticks = 0;
  private latest: Agenda | undefined;
  private isAgendaStale = true;
  /** The workflows that the agenda was read for. */
  private agendaFor = '';
  /** The watched runs that have yet to be read again, and whether they all must be after that. */
  private unchecked: string[] = [];
  private owesCheck = false;
  private lastCommand = 0;
  private lastError: string | undefined;
  private readonly queues: StoredQueues;
  private readonly handover: Handover;
  private readonly intake: Intake;

  constructor(
    private readonly runtime: Runtime,
    private readonly parts: SchedulerParts,
  ) {
    const { cache, loader, adoptions } = parts;
    this.queues = new StoredQueues(runtime, adoptions, loader, cache.mostWaiting);
    const handover = (this.handover = new Handover(runtime, adoptions, loader));
    this.intake = new Intake(runtime, { cache, loader, adoptions, handover, queues: this.queues });
  }

  /** As it was last read. */
  get agenda(): Agenda | undefined {
    return this.latest;
  }

  /** This process has written something, so the agenda must be read again. */
  noteCommit(): void {
    this.isAgendaStale = true;
  }

  /** Comes before the first tick. A run that another process blocks meanwhile is either woken here or seen as an offer. */
  async open(): Promise<void> {
    await this.handover.skipEarlierOffers();
    await wakeBlocked(this.runtime, { bugsOnly: false });
  }

  keepTicking(): void {
    this.timer = setInterval(() => void this.tick(), TICK);
  }

  /** Does nothing more while a tick is under way. It never rejects. */
  tick(): Promise<void> {
    return (this.ticking ??= this.poll()
      .then(
        () => void (this.lastError = undefined),
        (error: unknown) => this.logOnce(error),
      )
      .finally(() => (this.ticking = undefined)));
  }

  stop(): void {
    clearInterval(this.timer);
  }

  /** Resolves when the tick that is under way has ended. */
  async idle(): Promise<void> {
    await this.ticking;
  }

  private async poll(): Promise<void> {
    const { cache, limiters, background } = this.parts;
    if (cache.isClosing) return;
    const queued = cache.evict();
    if (queued) this.queues.evict(queued);
    if (this.ticks++ % TICKS_BETWEEN_REAPS === 0) await this.reap();
    const agenda = await this.readAgenda();
    await limiters.tick(agenda);
    await this.passOnCommands(agenda);
    await this.checkWatched();
    // A backlog does not wait for the next tick.
    await this.intake.takeIn(agenda, () => setImmediate(() => void this.tick()));
    await background.tick(agenda);
  }

  private logOnce(error: unknown): void {
    const { store, log } = this.runtime;
    const message =
      error instanceof EngineError ? error.message : `the database ${store.name} cannot be used: ${messageOf(error)}`;
    if (message !== this.lastError) log({ at: new Date().toISOString(), level: 'error', message });
    this.lastError = message;
    this.isAgendaStale = true;
  }

  /** In a rolling deploy, the process that has gone may have blocked runs on a bug that is corrected here. */
  private async reap(): Promise<void> {
    if (await this.runtime.store.reap()) await wakeBlocked(this.runtime, { bugsOnly: true });
  }

  private async readAgenda(): Promise<Agenda> {
    const { store, resume, workflows, crashGuard } = this.runtime;
    const names = resume ? [...workflows.keys()] : [];
    const hasNews = await store.hasNews();
    if (this.latest && !hasNews && !this.isAgendaStale && names.join() === this.agendaFor) return this.latest;
    this.isAgendaStale = false;
    this.owesCheck ||= hasNews;
    this.agendaFor = names.join();
    const agenda = await store.agenda(names);
    if (agenda.crashesVersion !== this.latest?.crashesVersion) await crashGuard.refresh();
    return (this.latest = agenda);
  }

  private async passOnCommands({ lastCommand }: Agenda): Promise<void> {
    const { store } = this.runtime;
    const { cache, loader } = this.parts;
    const owner = store.session?.owner;
    const ids =
      owner && lastCommand > this.lastCommand ? await store.ownedRunsWithCommands(owner, this.lastCommand) : [];
    this.lastCommand = Math.max(this.lastCommand, lastCommand);
    const unread = loader.failing.filter((id) => cache.has(id) && !loader.isBackingOff(id));
    for (const id of new Set([...ids, ...unread])) void loader.wake(id);
  }

  /** Another process may have moved on the runs that callers here wait for. */
  private async checkWatched(): Promise<void> {
    const { watchers, cache } = this.parts;
    if (this.unchecked.length === 0 && this.owesCheck) {
      this.unchecked = watchers.runs.filter((id) => !cache.has(id));
      this.owesCheck = false;
    }
    if (this.unchecked.length === 0) return;
    const ids = this.unchecked.slice(0, WATCHED_FOR_EACH_TICK);
    const rows = new Map((await this.runtime.store.findRuns(ids)).map((row) => [row.id, row]));
    this.unchecked.splice(0, ids.length);
    for (const id of ids) {
      const { status, owner, wakeAt, lastSeq, queues } = rows.get(id) ?? {};
      watchers.seen(id, [status, owner, wakeAt, lastSeq, queues].join());
    }
  }
}

/** Makes the runs that need attention due, since the code may have been corrected since they blocked. */
async function wakeBlocked(runtime: Runtime, { bugsOnly }: { bugsOnly: boolean }): Promise<void> {
  const { store, committer, workflows, resume } = runtime;
  // Most engines find none, and then write nothing.
  if (resume && (await store.listRuns({ needsAttention: true }, 1)).length > 0)
    await committer.apply({ kind: 'wake-blocked', workflows: [...workflows.keys()], bugsOnly });
}
