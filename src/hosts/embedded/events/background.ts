import type { Agenda } from '../../../store/rows.ts';
import type { LoadedWorkflow } from '../../backend.ts';
import type { Runtime } from '../running/runtime.ts';
import type { Starter } from '../running/starter.ts';
import { backfillPage } from './backfill.ts';
import { BackgroundTask, type BackgroundWork } from './background-task.ts';
import { ScheduleRunner } from './schedule-runner.ts';
import { declareSchedule, isTimed, stopIfRemoved } from './schedules.ts';
import { openSink, sinkSender } from './sink.ts';
import { TriggerQueue } from './trigger-queue.ts';

const SWEEP_EVERY = 60_000;

/** Removes old events. A command that only looks at runs must not write, so only a worker sweeps as it opens. */
function eventSweeper({ store, committer, time, resume }: Runtime): BackgroundWork {
  let sweepAt = resume ? 0 : time.now() + SWEEP_EVERY;
  return {
    isDue: () => time.now() >= sweepAt,
    async step() {
      const now = time.now();
      const hasExpired = await store.hasExpiredEvents(now);
      if (hasExpired) await committer.apply({ kind: 'expire-events', now });
      else sweepAt = now + SWEEP_EVERY;
      return hasExpired;
    },
  };
}

/** What a process does beside its runs: it keeps schedules, sends to the sink, moves staged rows, and indexes and removes old events. */
export class Background {
  /** By workflow, with the version that the tasks are for. */
  private readonly schedules = new Map<string, { workflow: LoadedWorkflow; tasks: BackgroundTask[] }>();
  private readonly retired: Promise<void>[] = [];
  private readonly sender: BackgroundTask | undefined;
  private readonly mover: BackgroundTask | undefined;
  private readonly sweeper: BackgroundTask;
  private readonly backfiller: BackgroundTask;
  private readonly stopSending = new AbortController();
  private isStopping = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly starter: Starter,
    mover: BackgroundWork | undefined,
  ) {
    const { sink, log } = runtime;
    if (sink)
      this.sender = new BackgroundTask(sinkSender(runtime, sink, this.stopSending.signal), log, 'Events wait for it');
    this.mover = mover && new BackgroundTask(mover, log, 'What transactions have started or sent waits');
    this.sweeper = new BackgroundTask(eventSweeper(runtime), log, 'Old events stay for now');
    this.backfiller = new BackgroundTask(
      { isDue: ({ hasBackfills }) => hasBackfills && runtime.resume, step: () => backfillPage(runtime) },
      log,
      'Early events wait',
    );
  }

  get isIdle(): boolean {
    return this.all.every(({ running }) => !running);
  }

  /** Stores the sink and the schedules, so that an event which is published as soon as the engine is open finds them. */
  async open(): Promise<void> {
    const { runtime } = this;
    await openSink(runtime);
    if (!runtime.resume) return;
    await Promise.all((await runtime.store.schedules()).map((row) => stopIfRemoved(runtime, row)));
    await this.followWorkflows();
  }

  async tick(agenda: Agenda): Promise<void> {
    if (this.runtime.resume) await this.followWorkflows();
    if (!this.isStopping) for (const task of this.all) task.tick(agenda);
  }

  /** No schedule starts another run. */
  stopStarting(): void {
    this.isStopping = true;
    for (const task of this.all) if (task !== this.sender) task.stop();
  }

  /** Comes after the runs have stopped. The sink gets `grace` milliseconds to take what is left. */
  async close(grace: number): Promise<void> {
    const timer = setTimeout(() => this.stopSending.abort(), grace);
    await this.sender?.running;
    this.sender?.start();
    for (const running of [...this.retired, ...this.all.map((task) => task.running)]) await running;
    clearTimeout(timer);
  }

  private get all(): BackgroundTask[] {
    const scheduled = [...this.schedules.values()].flatMap(({ tasks }) => tasks);
    return [this.sweeper, this.backfiller, this.sender, this.mover, ...scheduled].filter((task) => task !== undefined);
  }

  /** Workflow files can be loaded again, added and removed while the engine is open. */
  private async followWorkflows(): Promise<void> {
    const { workflows } = this.runtime;
    const changed = [...workflows.values()].filter(
      (workflow) => this.schedules.get(workflow.name)?.workflow !== workflow,
    );
    await Promise.all(changed.map((workflow) => this.keep(workflow)));
    for (const name of this.schedules.keys()) if (!workflows.has(name)) this.retire(name);
  }

  private retire(name: string): void {
    for (const task of this.schedules.get(name)?.tasks ?? []) {
      task.stop();
      if (task.running) this.retired.push(task.running);
    }
    this.schedules.delete(name);
  }

  private async keep(workflow: LoadedWorkflow): Promise<void> {
    const { runtime } = this;
    const { name } = workflow;
    await declareSchedule(runtime, workflow);
    const { timing = {}, trigger } = (workflow.isRemoved ? undefined : workflow.schedule) ?? {};
    const runner = new ScheduleRunner(runtime, this.starter, workflow);
    const work: BackgroundWork[] = [];
    // Under a test's clock, runs that start by themselves would use up its scripted replies.
    if (isTimed(timing) && !runtime.isSimulated) work.push(runner);
    if (trigger) work.push(new TriggerQueue(runtime, name, trigger, (start) => runner.start(start)));
    this.retire(name);
    const tasks = work.map((each) => new BackgroundTask(each, runtime.log, `The schedule of ${name} waits`));
    this.schedules.set(name, { workflow, tasks });
  }
}
