import { messageOf } from '../../../core/failure.ts';
import { drainAttempts, type Interruption } from '../../shared/shutdown.ts';
import type { Duties } from '../events/duties.ts';
import { Intake } from './intake.ts';
import { WaitingLines } from './lines.ts';
import type { Resident } from './resident.ts';
import type { Residents } from './residents.ts';
import type { Runtime } from './runtime.ts';

const TICK = 50;
const TICKS_BETWEEN_BURIALS = 5;
/** How many runs that callers wait for, and that are not in memory, are read again for each tick that passes. */
const WATCHED_FOR_EACH_TICK = 200;

function keepNewest(residents: Resident[], most: number): void {
  if (residents.length <= most) return;
  for (const { run } of residents.sort((one, other) => other.usedAt - one.usedAt).slice(most)) run.leave();
}

/**
 * Notices what no run of this process can: commands from other processes, owners that have died, and runs with no owner
 * whose time has come. No run's own progress waits for it.
 */
export class Scheduler {
  private timer: NodeJS.Timeout | undefined;
  private ticks = 0;
  private version: number | undefined;
  private owesSweep = false;
  private ticksUntilSweep = 0;
  private lastCommand = 0;
  private lastError: string | undefined;
  private commitsAtEviction = 0;
  private readonly lines: WaitingLines;
  private readonly intake: Intake;

  constructor(
    private readonly runtime: Runtime,
    private readonly residents: Residents,
    private readonly duties: Duties,
  ) {
    this.lines = new WaitingLines(runtime, residents);
    this.intake = new Intake(runtime, residents, this.lines);
  }

  keepTicking(): void {
    this.timer = setInterval(() => this.tick(), TICK);
  }

  tick(): void {
    try {
      if (this.ticks++ % TICKS_BETWEEN_BURIALS === 0) this.takeOver();
      this.hearOthers();
      this.passOnCommands();
      this.evict();
      this.wakeDue();
      this.duties.tick();
      this.lastError = undefined;
    } catch (error) {
      const message = `the database ${this.runtime.store.db.name} cannot be used: ${messageOf(error)}`;
      if (message !== this.lastError) this.runtime.log({ at: new Date().toISOString(), level: 'error', message });
      this.lastError = message;
    }
  }

  /** Gives every run up. Attempts in flight get `grace` milliseconds, are then told to stop, and at last abandoned. */
  async stop(grace: number): Promise<void> {
    const { residents } = this;
    clearInterval(this.timer);
    residents.closing = true;
    for (const { run } of residents.all.values()) run.leave();
    await Promise.allSettled(residents.loading.values());
    const drained = Promise.allSettled(
      [...residents.all.keys()].map((id) => residents.watchers.until(id, () => !residents.all.has(id) || undefined)),
    );
    const interrupt = (how: Interruption) => {
      for (const { run } of residents.all.values()) run.interruptAttempts(how === 'abandon');
    };
    await drainAttempts({ drained, interrupt, canRecord: () => !this.runtime.committer.isFailing }, grace);
  }

  /** In a rolling deploy, the process that has gone may have blocked runs on a bug that is corrected here. */
  private takeOver(): void {
    const { owners, resume, store, workflows } = this.runtime;
    if (owners.buryDead() && resume) store.runs.wakeBlocked([...workflows.keys()], { bugsOnly: true });
    this.runtime.crashGuard.refresh();
  }

  private hearOthers(): void {
    const { version } = this.runtime.store;
    if (version !== this.version) {
      this.version = version;
      this.runtime.store.outbox.refresh();
      this.owesSweep = true;
    }
    if (--this.ticksUntilSweep <= 0 && this.owesSweep) this.sweepWatchers();
  }

  /** Under load another connection commits in every tick, if only this process's own second thread. */
  private sweepWatchers(): void {
    const { watchers, all } = this.residents;
    const absent = watchers.runs.filter((id) => !all.has(id));
    this.owesSweep = false;
    this.ticksUntilSweep = absent.length / WATCHED_FOR_EACH_TICK;
    for (const id of absent) watchers.changed(id);
  }

  private passOnCommands(): void {
    const { ids, last } = this.runtime.store.commanded(this.runtime.owners.id, this.lastCommand);
    this.lastCommand = last;
    const { all, setbacks } = this.residents;
    const unread = setbacks.runs.filter((id) => all.has(id) && !setbacks.isPaused(id));
    for (const id of new Set([...ids, ...unread])) void this.residents.poke(id);
  }

  private evict(): void {
    const { all, commits, mostWaiting } = this.residents;
    // A run comes to rest with a commit, so a crowd in which nothing happens costs nothing.
    if (commits === this.commitsAtEviction) return;
    this.commitsAtEviction = commits;
    const waiting = [];
    const inLine = [];
    for (const resident of all.values()) {
      if (!resident.run.isIdle) continue;
      if (resident.run.isInLine) inLine.push(resident.run);
      else waiting.push(resident);
    }
    keepNewest(waiting, mostWaiting);
    this.lines.evict(inLine);
  }

  /** A backlog does not wait for the next tick. */
  private wakeDue(): void {
    void this.intake.takeIn()?.then(() => setImmediate(() => this.residents.closing || this.tick()));
  }
}
