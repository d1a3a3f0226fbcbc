import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../core/duration.ts';
import { EngineError } from '../../core/engine-error.ts';
import type { HostSetup } from '../../hosts/backend.ts';
import { EmbeddedHost } from '../../hosts/embedded/index.ts';
import type { Database } from '../../store/sqlite/database.ts';
import { sqliteStore } from '../../store/sqlite/index.ts';
import type { Store } from '../../store/store.ts';
import type { Script } from './script.ts';
import { ScriptedSteps } from './scripted-steps.ts';
import { VirtualTime } from './virtual-time.ts';

export interface ProcessSetup extends Pick<HostSetup, 'workflows' | 'secrets' | 'log'> {
  steps: object | undefined;
  script: Script;
  /** The real milliseconds that a function of the test may take. */
  patience: number;
}

const MOST_WAITING = 5000;

/** The embedded host, from when it opens a database in memory until it dies, under a clock that the test moves. */
export class SimulatedProcess {
  readonly time: VirtualTime;
  private readonly steps: ScriptedSteps;
  private readonly store: Store;
  private opened: EmbeddedHost | undefined;
  private death: Error | undefined;

  constructor(
    readonly db: Database,
    private readonly setup: ProcessSetup,
    now: number,
  ) {
    this.time = new VirtualTime(now);
    this.steps = new ScriptedSteps(setup.steps, setup.script, this.time);
    this.store = sqliteStore(db);
  }

  /** It is there once `open` has resolved. */
  get host(): EmbeddedHost {
    return this.opened!;
  }

  async open(): Promise<this> {
    const { workflows, secrets, log } = this.setup;
    const hostSetup = { workflows, secrets, log, steps: this.steps, codec: undefined, verbose: true, resume: true };
    this.opened = await EmbeddedHost.open(this.store, hostSetup, { mostWaiting: MOST_WAITING, time: this.time });
    return this;
  }

  /** Kills the process: its timers never fire and its steps are never called. Anything waiting on it gets `reason`. */
  die(reason: Error): void {
    this.death ??= reason;
    this.steps.isDead = true;
  }

  /** Resolves once a dead process has made its last write. */
  async drain(): Promise<void> {
    do await nextTurn();
    while (!(await this.host.comeToRest()));
  }

  /**
   * Runs everything that is due by `limit`, in order, until `isDone`. The clock moves only when the host is idle, so
   * every timer sees the results of those before it.
   */
  async runUntil(limit: number, isDone = () => false): Promise<void> {
    for (;;) {
      await (this.steps.running.size > 0 ? sleep(1) : nextTurn());
      if (!(await this.isIdle())) continue;
      if (isDone()) return;
      const next = Math.min(this.time.nextAt, this.nextWake());
      if (next > limit || next === Infinity) return limit < Infinity ? this.time.moveTo(limit) : undefined;
      this.time.moveTo(next);
    }
  }

  private async isIdle(): Promise<boolean> {
    const { running, unanswered } = this.steps;
    const problem = this.death ?? unanswered;
    if (problem) throw problem;
    const [oldest] = running;
    const { patience } = this.setup;
    if (oldest && performance.now() - oldest.since > patience) {
      const advice = 'Give slow() or hang() as its reply to have it wait in virtual time, or raise `patience`';
      throw new EngineError('unavailable', `${oldest.step} has not returned in ${formatDuration(patience)}. ${advice}`);
    }
    return !oldest && (await this.host.comeToRest()) && running.size === 0;
  }

  /** A blocked run leaves memory, and its timers with it. */
  private nextWake(): number {
    return Math.min(...this.host.wakeTimes.filter((time) => time > this.time.now()));
  }
}
