import { TRIGGERS_KEPT_FOR } from '../../../dsl/events/trigger.ts';
import { MACHINE_TIME } from '../../../steps/time.ts';
import type { LoadedWorkflow } from '../../backend.ts';
import { scheduleStopped } from '../../events/log-lines.ts';
import { isRemoved, sourceOf } from '../../events/schedule-source.ts';
import type { Residents } from '../running/residents.ts';
import type { Runtime } from '../running/runtime.ts';
import { Duty } from './duty.ts';
import { sendDue } from './sender.ts';
import { skippedTimes } from './skipped.ts';
import { Timetable } from './timetable.ts';
import { TriggerQueue } from './trigger-queue.ts';

const SWEEP_EVERY = 60_000;

/** What a process does beside its runs: it keeps schedules, sends to the sink, and removes old events. */
export class Duties {
  /** By workflow, with the version that they are for. */
  private readonly schedules = new Map<string, { workflow: LoadedWorkflow; duties: Duty[] }>();
  private readonly retired: Promise<void>[] = [];
  private readonly sender: Duty | undefined;
  private readonly sweeper: Duty;
  private readonly stopSending = new AbortController();
  private sweepAt: number;

  constructor(
    private readonly runtime: Runtime,
    private readonly residents: Residents,
  ) {
    const { sink, log, store, resume, workflows } = runtime;
    if (sink) store.outbox.open(sink.lifecycle ?? null);
    else if (sink === false) store.outbox.discard();
    if (store.outbox.refresh() && !sink && resume && workflows.size > 0) {
      const message = `events are kept for a sink in ${store.db.name}, and this process has none. If no other sends them, open it with \`sink: false\` or --no-sink`;
      log({ at: new Date().toISOString(), level: 'warn', message });
    }
    if (sink) this.sender = new Duty(log, 'Events wait for it', () => sendDue(runtime, sink, this.stopSending.signal));
    if (resume) for (const name of store.schedules.names()) this.stopIfRemoved(name);
    // A command that only looks at runs must not write.
    this.sweepAt = resume ? 0 : runtime.time.now() + SWEEP_EVERY;
    this.sweeper = new Duty(log, 'Old events stay for now', () => this.sweep());
  }

  get isIdle(): boolean {
    return this.all.every(({ running }) => !running);
  }

  tick(): void {
    const { resume, workflows } = this.runtime;
    if (resume) {
      for (const [name, workflow] of workflows)
        if (this.schedules.get(name)?.workflow !== workflow) this.keep(workflow);
      for (const name of this.schedules.keys()) if (!workflows.has(name)) this.retire(name);
    }
    for (const duty of this.all) duty.tick();
  }

  /** Comes after the runs have stopped. The sink gets `grace` milliseconds to take what is left. */
  async stop(grace: number): Promise<void> {
    const timer = setTimeout(() => this.stopSending.abort(), grace);
    try {
      this.sender?.tick();
    } catch {
      // The database cannot be read, which the scheduler has logged. The events stay in it.
    }
    for (const running of [...this.retired, ...this.all.map((duty) => duty.running)]) await running;
    clearTimeout(timer);
  }

  private get all(): Duty[] {
    const scheduled = [...this.schedules.values()].flatMap(({ duties }) => duties);
    return [this.sweeper, ...(this.sender ? [this.sender] : []), ...scheduled];
  }

  private retire(name: string): void {
    for (const { running } of this.schedules.get(name)?.duties ?? []) if (running) this.retired.push(running);
    this.schedules.delete(name);
  }

  /** Events that already wait for the workflow are kept, in case its file comes back. */
  private stopIfRemoved(name: string): void {
    const { store, workflows, time, log } = this.runtime;
    const removedFile = () => {
      const source = store.schedules.get(name)?.source;
      return isRemoved(name, source, workflows) ? source?.file : undefined;
    };
    const file = removedFile();
    if (file === undefined) return;
    // Another process may have declared it from another file since.
    const stop = () => removedFile() === file && (store.schedules.set(name, {}, [], time.now()), true);
    if (store.db.transaction(stop).immediate()) log(scheduleStopped(name, file));
  }

  /** Stores the schedule at once, so that an event which is published as soon as the engine is open finds it. */
  private keep(workflow: LoadedWorkflow): void {
    const { runtime, residents } = this;
    const { store, time, log } = runtime;
    const { name } = workflow;
    if (workflow.isRemoved) {
      this.stopIfRemoved(name);
      this.retire(name);
      return void this.schedules.set(name, { workflow, duties: [] });
    }
    const { timing = {}, trigger } = workflow.pinned?.definition.schedule ?? {};
    const routes = trigger?.routes ?? [];
    const isTimed = Object.values(timing).some((part) => part !== undefined);
    // An event may be early for a run that is yet to start, or that started when the file had other selectors.
    store.events.addSelectors(workflow.pinned?.definition.selectors ?? []);
    if (isTimed || trigger || store.schedules.get(name)) {
      const write = () => {
        store.events.addSelectors(routes.map(({ selector }) => selector));
        const [before, now] = [store.schedules.get(name), time.now()];
        store.schedules.set(name, timing, routes, now, sourceOf(workflow, runtime.workflows));
        if (!before?.nextAt || before.nextAt === store.schedules.get(name)!.nextAt) return undefined;
        return skippedTimes(name, before.timing, before.nextAt - 1, now, 'they were overdue when the schedule changed');
      };
      const skipped = store.db.transaction(write).immediate();
      if (skipped) log(skipped);
    }

    const timetable = new Timetable(runtime, residents.starter, workflow);
    const duty = (next: () => Promise<void> | undefined) =>
      new Duty(log, `The schedule of ${name} waits`, () =>
        residents.closing || this.schedules.get(name)?.workflow !== workflow ? undefined : next(),
      );
    const duties = [];
    // Under a test's clock, runs that start by themselves would use up its scripted replies.
    if (isTimed && time === MACHINE_TIME) duties.push(duty(() => timetable.byClock()));
    const queue = trigger && new TriggerQueue(runtime, name, trigger, (start) => timetable.start(start));
    if (queue) duties.push(duty(() => queue.next()));
    this.retire(name);
    this.schedules.set(name, { workflow, duties });
  }

  private sweep(): Promise<void> | undefined {
    const { store, committer, time } = this.runtime;
    const now = time.now();
    if (now < this.sweepAt || this.residents.closing) return undefined;
    const expiry = now - TRIGGERS_KEPT_FOR;
    if (store.schedules.hasExpired(expiry)) return committer.write(() => store.schedules.expire(expiry));
    if (store.events.spent(now).length > 0) return committer.write(() => store.events.remove(store.events.spent(now)));
    return void (this.sweepAt = now + SWEEP_EVERY);
  }
}
