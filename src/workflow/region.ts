import { Cancelled, causesOf, Failure } from '../core/failure.ts';
import { type Place, positionOf, positionPart } from '../core/place.ts';
import { cancellation } from '../core/problem.ts';
import type { CoreRun } from '../core/run.ts';
import type { Scope } from '../core/scope.ts';
import { SmallMap } from '../core/small-map.ts';
import { startUnwinding, unwind } from '../core/unwind.ts';
import { markAsWorkflowError } from './rejections.ts';

export const never = (): Promise<never> => new Promise(() => {});

/** Whether the error is a Failure or a cancellation. Any other thrown value is a bug in the workflow. */
export const isDeliberate = (thrown: unknown): thrown is Failure | Cancelled =>
  thrown instanceof Failure || thrown instanceof Cancelled;

/** `Promise.any` wraps its branches' errors. This gives the last of them, which is the error that `run.race` throws. */
export function unwrapAggregate(thrown: unknown): unknown {
  const errors = thrown instanceof AggregateError ? thrown.errors.map(unwrapAggregate) : [];
  return errors.length > 0 && errors.every(isDeliberate) ? errors.at(-1) : thrown;
}

const ignore = () => {};

/**
 * A loop that catches every error would spin for ever once cancelled. After this many calls, further calls never
 * settle.
 */
const MAX_CALLS_AFTER_CANCEL = 1000;

/**
 * The calls that one function of a workflow starts: its main function, a scope or a branch. No call outlives the
 * function.
 */
export class Region {
  /** The name of the call that settled last. */
  latest: string | undefined;
  /** The function has ended, so the promises of its pending calls never settle. */
  isOver = false;
  /** The region of the workflow's main function. Only the root keeps `calls` and `hasThrown`, for all regions. */
  readonly root: Region;
  /** How many calls the workflow has made. */
  calls = 0;
  /** Whether any call has thrown. */
  hasThrown = false;
  private readonly scope: Scope;
  private readonly visits = new Map<string, number>();
  /** Whether each pending call is shielded, by its position. */
  private readonly pending = new SmallMap<string, boolean>();
  private callsAfterCancel = 0;

  constructor(
    readonly run: CoreRun,
    private readonly place: Place,
    private readonly parent?: Region,
  ) {
    this.root = parent?.root ?? this;
    this.scope = place.scope.child();
  }

  /** The function has neither ended nor been cancelled, and has no pending call. */
  get hasNothingPending(): boolean {
    return !this.scope.cancelled && this.pending.size === 0;
  }

  /** No other call is pending beside the latest call, so its position does not depend on timing. */
  get isSequential(): boolean {
    return this.pending.size <= 1 && (this.parent?.isSequential ?? true);
  }

  /** Starts `work` at a position of its own. Once the region is over, nothing starts and nothing settles. */
  start<Result>(name: string, work: (place: Place) => Promise<Result>, isShielded = false): Promise<Result> {
    if (this.isOver) return never();
    if (this.scope.cancelled && !isShielded && ++this.callsAfterCancel > MAX_CALLS_AFTER_CANCEL) return never();
    this.root.calls++;
    const visit = this.visits.get(name) ?? 0;
    this.visits.set(name, visit + 1);
    const position = positionOf(this.place.position, name.startsWith('@') ? name : positionPart(name), visit);
    this.pending.set(position, isShielded);
    const result = this.settle(name, position, work);
    // A failure that the workflow never awaits must not end the process.
    result.catch(ignore);
    return result;
  }

  /**
   * Runs the region's function, then stops its pending calls. If the function succeeded, those calls are also undone.
   */
  async complete<Result>(body: () => Result | Promise<Result>): Promise<Result> {
    const { run, place } = this;
    const { mark } = run.undos;
    let result: Result;
    try {
      result = await this.unlessCancelled(body());
    } catch (error) {
      const thrown = unwrapAggregate(error);
      if (!isDeliberate(thrown)) return run.host.bug(thrown);
      await this.stopPending();
      // Code that wraps whatever it catches must not turn a cancel into a fault.
      throw place.scope.cancelled && causesOf(thrown).some((cause) => cause instanceof Cancelled)
        ? new Cancelled()
        : thrown;
    }
    for (const position of (await this.stopPending()).reverse()) {
      await unwind(run, { ...place, position }, startUnwinding(mark, cancellation('the workflow went on without it')));
    }
    return result;
  }

  private async settle<Result>(name: string, position: string, work: (place: Place) => Promise<Result>) {
    try {
      const result = await work({ ...this.place, position, scope: this.scope });
      if (!this.isOver) return result;
    } catch (thrown) {
      // An invalid call blocks the run. If it were thrown, the workflow's `catch` could take it for a step's failure.
      if (!isDeliberate(thrown)) return await this.run.host.bug(thrown);
      this.root.hasThrown = true;
      if (!this.isOver) throw markAsWorkflowError(thrown);
    } finally {
      this.pending.delete(position);
      this.latest = name;
    }
    return never();
  }

  /**
   * A cancellation cannot reject a promise that the workflow created itself. So once a cancelled function has no
   * pending call, this rejects without waiting for the function.
   */
  private unlessCancelled<Result>(result: Result | Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      Promise.resolve(result).then(resolve, reject);
      this.scope.onCancel(() => {
        if (!this.isOver) void this.run.host.until(() => this.pending.size === 0).then(() => reject(new Cancelled()));
      });
    });
  }

  /** Cancels the pending calls and waits for them. Returns the positions of those that were not shielded. */
  private async stopPending(): Promise<string[]> {
    const stopped = [];
    for (const [position, isShielded] of this.pending.entries()) if (!isShielded) stopped.push(position);
    this.isOver = true;
    this.scope.cancel();
    this.scope.close();
    if (this.pending.size > 0) await this.run.host.until(() => this.pending.size === 0);
    return stopped;
  }
}
