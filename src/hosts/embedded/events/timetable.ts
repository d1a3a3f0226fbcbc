import type { Stored } from '../../../codec/sealer.ts';
import { EngineError } from '../../../core/engine-error.ts';
import type { Json } from '../../../core/json.ts';
import type { RunEvent } from '../../../core/state.ts';
import { nextTime } from '../../../dsl/events/timing.ts';
import type { Gathering, Trigger } from '../../../dsl/events/trigger.ts';
import type { LoadedWorkflow } from '../../backend.ts';
import { eventsDropped, filterFailed } from '../../events/remarks.ts';
import { isFinished } from '../../run-view.ts';
import type { Runtime } from '../running/runtime.ts';
import type { Starter } from '../running/starter.ts';
import { eventPlace } from '../storage/events.ts';
import type { ScheduleRow, TriggerRow } from '../storage/schedules.ts';

const TRIGGERS_AT_ONCE = 100;

/**
 * Starts the runs of one workflow's schedule. A run's id comes from what is stored, and the schedule moves on only after
 * the start. So a crash in between loses nothing, and two processes that both get there start the same run.
 */
export class Timetable {
  constructor(
    private readonly runtime: Runtime,
    private readonly starter: Starter,
    private readonly workflow: LoadedWorkflow,
  ) {}

  /** The times are those of the process that loaded the workflow last, so that all agree during a deploy. */
  byClock(): Promise<void> | undefined {
    const { store, time } = this.runtime;
    const { name } = this.workflow;
    const row = store.schedules.get(name);
    if (!row) return undefined;
    const now = time.now();
    const { timing, nextAt, passes } = row;
    if (nextAt !== null && nextAt <= now) {
      const id = `${name}-${new Date(nextAt).toISOString().replace('.000', '')}`;
      return this.startThen(id, () => store.schedules.advance(name, nextAt, nextTime(timing, now)));
    }
    if (this.nextPassAt(row) > now) return undefined;
    return this.startThen(`${name}-after-${passes + 1}`, () => store.schedules.addPass(name, passes));
  }

  byEvents(trigger: Trigger): Promise<void> | undefined {
    const rows = this.runtime.store.schedules.triggers(this.workflow.name, TRIGGERS_AT_ONCE);
    return rows.length > 0 ? this.consume(trigger, rows) : undefined;
  }

  private nextPassAt({ timing: { after }, passes }: ScheduleRow): number {
    if (after === undefined) return Infinity;
    const { runs } = this.runtime.store;
    const id = `${this.workflow.name}-after-${passes}`;
    const last = runs.byId(id);
    if (last) return isFinished(last.status) ? last.updatedAt + after : Infinity;
    return (runs.removed(id)?.endedAt ?? -Infinity) + after;
  }

  private async startThen(id: string, moveOn: () => void): Promise<void> {
    await this.start(id, {});
    await this.runtime.committer.write(moveOn);
  }

  private async start(id: string, input: Json): Promise<void> {
    try {
      await this.starter.start(this.workflow, id, input, false);
    } catch (error) {
      // The id has had its run.
      if (!(error instanceof EngineError && (error.code === 'conflict' || error.code === 'removed'))) throw error;
    }
  }

  private async consume(trigger: Trigger, rows: TriggerRow[]): Promise<void> {
    const { store, committer, log, time } = this.runtime;
    const { schedules, sealer } = store;
    const { name } = this.workflow;
    const placeOf = (group: string) => `the events that wait to start ${name}, group ${group}`;
    const read = async (group: string) => {
      const stored = schedules.gathered(name, group);
      return stored === undefined ? [] : sealer.open<Gathering[]>(stored, placeOf(group));
    };

    const groups = new Map<string, Gathering[]>();
    const starts = [];
    for (const { identity, stored, at } of rows) {
      const event = await sealer.open<RunEvent>(stored, eventPlace(identity));
      const group = trigger.groupOf(event, at);
      if (group === null) log(filterFailed(undefined, `the schedule of ${name}`, event));
      if (!group) continue;
      const { gatherings, start, trouble } = trigger.add(name, groups.get(group) ?? (await read(group)), event, at);
      groups.set(group, gatherings);
      if (start) starts.push(start);
      if (trouble) log(eventsDropped(name, trouble));
    }
    // Otherwise another process got there first, and the groups that were read may hold these events already.
    const isStillMine = () => schedules.isWaiting(name, rows[0]!.id);
    if (!isStillMine()) return;

    await Promise.all(starts.map(({ id, input }) => this.start(id, input)));
    const sealed = new Map<string, Stored | undefined>();
    for (const [group, gatherings] of groups)
      sealed.set(group, gatherings.length > 0 ? await sealer.seal(gatherings, placeOf(group)) : undefined);
    await committer.write(() => {
      if (!isStillMine()) return;
      schedules.consume(name, rows.at(-1)!.id);
      for (const [group, stored] of sealed) schedules.gather(name, group, stored, time.now());
    });
  }
}
