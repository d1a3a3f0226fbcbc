import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../core/duration.ts';
import { EngineError } from '../../core/engine-error.ts';
import type { HostSetup } from '../../hosts/backend.ts';
import { EmbeddedHost } from '../../hosts/embedded/index.ts';
import type { Database } from '../../hosts/embedded/storage/database.ts';
import { Runs } from '../../hosts/embedded/storage/runs.ts';
import type { Script } from './script.ts';
import { ScriptedSteps } from './scripted-steps.ts';
import { VirtualTime } from './virtual-time.ts';

export interface ProcessSetup extends Pick<HostSetup, 'workflows' | 'secrets' | 'log'> {
  steps: object | undefined;
  script: Script;
  /** The real milliseconds that a function of the test may take. */
  patience: number;
}

const MOST_RESIDENT = 5000;

/** The embedded host, from when it opens a database in memory until it dies, under a clock that the test moves. */
export class SimulatedProcess {
  readonly time: VirtualTime;
  readonly host: EmbeddedHost;
  private readonly steps: ScriptedSteps;
  private readonly runs: Runs;
  private death: Error | undefined;

  constructor(
    readonly db: Database,
    private readonly setup: ProcessSetup,
    now: number,
  ) {
    const { workflows, secrets, log } = setup;
    this.time = new VirtualTime(now);
    this.steps = new ScriptedSteps(setup.steps, setup.script, this.time);
    this.runs = new Runs(db);
    const hostSetup = { workflows, secrets, log, steps: this.steps, codec: undefined, verbose: true, resume: true };
    this.host = new EmbeddedHost(db, hostSetup, MOST_RESIDENT, this.time);
  }

  /** Kills the process: its timers never fire and its steps are never called. Anything waiting on it gets `reason`. */
  die(reason: Error): void {
    this.death ??= reason;
    this.steps.isDead = true;
  }

  /** Resolves once a dead process has made its last write. */
  async drain(): Promise<void> {
    do await nextTurn();
    while (!this.host.comeToRest());
  }

  /**
   * Runs everything that is due by `limit`, in order, until `isDone`. The clock moves only when the host is idle, so
   * every timer sees the results of those before it.
   */
  async runUntil(limit: number, isDone = () => false): Promise<void> {
    for (;;) {
      await (this.steps.running.size > 0 ? sleep(1) : nextTurn());
      if (!this.isIdle()) continue;
      if (isDone()) return;
      const next = Math.min(this.time.nextAt, this.nextWake());
      if (next > limit || next === Infinity) return limit < Infinity ? this.time.moveTo(limit) : undefined;
      this.time.moveTo(next);
    }
  }

  private isIdle(): boolean {
    const { running, unanswered } = this.steps;
    const problem = this.death ?? unanswered;
    if (problem) throw problem;
    const [oldest] = running;
    const { patience } = this.setup;
    if (oldest && performance.now() - oldest.since > patience) {
      const advice = 'Give slow() or hang() as its reply to have it wait in virtual time, or raise `patience`';
      throw new EngineError('unavailable', `${oldest.step} has not returned in ${formatDuration(patience)}. ${advice}`);
    }
    return !oldest && this.host.comeToRest();
  }

  /** A blocked run leaves memory, and its timers with it. */
  private nextWake(): number {
    const due = [...this.setup.workflows.keys()].flatMap((name) => this.runs.due(name, Number.MAX_SAFE_INTEGER, 1));
    return Math.min(...due.map(({ wakeAt }) => wakeAt!).filter((time) => time > this.time.now()));
  }
}
