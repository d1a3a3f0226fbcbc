import { scheduleActivity, scheduleLocalActivity, workflowInfo } from '@temporalio/workflow';
import { BOUNDED_ACTIVITIES, SYSTEM_ACTIVITY, type SystemActivities } from '../wire/system-activities.ts';
import { SENDING_ACTIVITIES, type Unsent } from '../wire/events.ts';
import { sizeOf } from '../wire/payloads.ts';

type Outcome<Name extends keyof SystemActivities> = ReturnType<SystemActivities[Name]>;

const OPTIONS = { startToCloseTimeout: '30s', retry: { initialInterval: '200ms', maximumInterval: '1m' } } as const;

// Local activities' results go to the server with their workflow task's commands, which must stay under 4 MiB.
const RESULT_BYTES = { inATask: 256_000, beyondThat: 1000, ofARegularActivity: 8000 };
/** From here on, the history has no room for large results either. */
const LONG_HISTORY = 30_000_000;

const argumentsOf = (name: string, args: unknown[], room: number) =>
  BOUNDED_ACTIVITIES.includes(name) ? [...args, room] : args;

/** Runs the activities by which the worker does I/O for the sandbox itself, and not for a step. */
export class SystemActivityRunner {
  private last: Promise<unknown> | undefined;
  private unfinished = 0;
  private spent = { task: 0, bytes: 0 };

  get isBusy(): boolean {
    return this.unfinished > 0;
  }

  /**
   * A local activity costs one event, and needs no slot that a stuck step could be holding. They run one at a time, since
   * a replay could deliver together the results that first arrived separately.
   */
  runLocal<Name extends keyof SystemActivities>(
    name: Name,
    ...args: Parameters<SystemActivities[Name]>
  ): Outcome<Name> {
    const start = () => scheduleLocalActivity(SYSTEM_ACTIVITY + name, argumentsOf(name, args, this.room), OPTIONS);
    const activity = this.unfinished++ === 0 ? start() : this.last!.then(start);
    const settle = (result: unknown): unknown => {
      if (!result || !SENDING_ACTIVITIES.includes(name)) return (this.finished(result), result);
      return this.runRegular('awaitRoom', result as Unsent)
        .then(start)
        .then(settle);
    };
    return (this.last = activity.then(settle)) as Outcome<Name>;
  }

  /** For a result so large that it needs a workflow task to itself, or for retries that may go on for long. */
  runRegular<Name extends keyof SystemActivities>(
    name: Name,
    ...args: Parameters<SystemActivities[Name]>
  ): Outcome<Name> {
    const options = { ...OPTIONS, cancellationType: 'WAIT_CANCELLATION_COMPLETED' } as const;
    return scheduleActivity(
      SYSTEM_ACTIVITY + name,
      argumentsOf(name, args, RESULT_BYTES.ofARegularActivity),
      options,
    ) as Outcome<Name>;
  }

  async finish(): Promise<void> {
    while (this.isBusy) await this.last;
  }

  private finished(result: unknown): void {
    this.unfinished--;
    this.spent = { task: workflowInfo().historyLength, bytes: this.spentInTask + sizeOf(result ?? null) };
  }

  private get spentInTask(): number {
    return this.spent.task === workflowInfo().historyLength ? this.spent.bytes : 0;
  }

  /** The bytes that the next local activity's result may take. */
  private get room(): number {
    const left = workflowInfo().historySize < LONG_HISTORY ? RESULT_BYTES.inATask - this.spentInTask : 0;
    return Math.max(left, RESULT_BYTES.beyondThat);
  }
}
