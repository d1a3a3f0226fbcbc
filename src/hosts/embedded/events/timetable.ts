import { EngineError } from '../../../core/engine-error.ts';
import { nextTime, type Timing } from '../../../dsl/events/timing.ts';
import type { TriggeredStart } from '../../../dsl/events/trigger.ts';
import type { LoadedWorkflow } from '../../backend.ts';
import { isFinished } from '../../run-view.ts';
import type { Runtime } from '../running/runtime.ts';
import type { Starter } from '../running/starter.ts';
import { Holds } from '../storage/holds.ts';
import type { ScheduleRow } from '../storage/schedules.ts';
import { skippedTimes } from './skipped.ts';

/**
 * Starts the runs of one workflow's schedule. A run's id comes from what is stored, and the schedule moves on only after
 * the start. So a crash in between loses nothing, and two processes that both get there start the same run.
 */
export class Timetable {
  /** After a restore, `after` counts from then: the original database may have had later runs. */
  private readonly restoredAt: number;

  constructor(
    private readonly runtime: Runtime,
    private readonly starter: Starter,
    private readonly workflow: LoadedWorkflow,
  ) {
    this.restoredAt = new Holds(runtime.store.db).backup?.restoredAt ?? -Infinity;
  }

  /** The times are those of the process that loaded the workflow last, so that all agree during a deploy. */
  byClock(): Promise<void> | undefined {
    const { store, committer, time } = this.runtime;
    const { name } = this.workflow;
    const row = store.schedules.get(name);
    if (!row) return undefined;
    const now = time.now();
    const { timing, nextAt, passes } = row;
    if (nextAt !== null && nextAt <= now) return this.startAt(nextAt, timing, now);
    if (this.nextPassAt(row) > now) return undefined;
    return this.start({ id: `${name}-after-${passes + 1}`, input: {} }).then(() =>
      committer.write(() => store.schedules.addPass(name, passes)),
    );
  }

  private async startAt(due: number, timing: Timing, now: number): Promise<void> {
    const { store, committer, log } = this.runtime;
    const { name } = this.workflow;
    const id = `${name}-${new Date(due).toISOString().replace('.000', '')}`;
    await this.start({ id, input: {} });
    const next = nextTime(timing, now);
    let hasAdvanced = false;
    await committer.write(() => void (hasAdvanced = store.schedules.advance(name, due, next)));
    const skipped = hasAdvanced && skippedTimes(name, timing, due, now, `they were overdue, and ${id} runs for all`);
    if (skipped) log(skipped);
  }

  private nextPassAt({ timing: { after }, passes }: ScheduleRow): number {
    if (after === undefined) return Infinity;
    const { runs } = this.runtime.store;
    const id = `${this.workflow.name}-after-${passes}`;
    const last = runs.byId(id);
    if (last && !isFinished(last.status)) return Infinity;
    return Math.max(last?.updatedAt ?? runs.removed(id)?.endedAt ?? -Infinity, this.restoredAt) + after;
  }

  /** Does nothing if a run with this id was already started. */
  async start({ id, input, trigger }: TriggeredStart): Promise<void> {
    this.runtime.store.encryption.check();
    try {
      await this.starter.start(this.workflow, id, input, false, { trigger });
    } catch (error) {
      if (!(error instanceof EngineError && (error.code === 'conflict' || error.code === 'removed'))) throw error;
    }
  }
}
