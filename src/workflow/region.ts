import { Cancelled, causesOf, Failure } from '../core/failure.ts';
import { type Place, positionOf, positionPart } from '../core/place.ts';
import { cancellation } from '../core/problem.ts';
import type { CoreRun } from '../core/run.ts';
import type { Scope } from '../core/scope.ts';
import { SmallMap } from '../core/small-map.ts';
import { startUnwinding, unwind } from '../core/unwind.ts';
import { handToWorkflow } from './rejections.ts';

export const never = (): Promise<never> => new Promise(() => {});

/** Anything else that is thrown is a bug. */
export const isDeliberate = (thrown: unknown): thrown is Failure | Cancelled =>
  thrown instanceof Failure || thrown instanceof Cancelled;

/** `Promise.any` wraps its branches' errors. Like `run.race`, it is taken to fail with the last. */
export function unwrapped(thrown: unknown): unknown {
  const errors = thrown instanceof AggregateError ? thrown.errors.map(unwrapped) : [];
  return errors.length > 0 && errors.every(isDeliberate) ? errors.at(-1) : thrown;
}

const ignore = () => {};

/** A loop that catches every error would spin for ever once cancelled. After this many calls it gets no answer. */
const MOST_CALLS_AFTER_CANCEL = 1000;

/** The work that one function of a workflow starts. None of it outlives the function. */
export class Region {
  /** The name of what settled last. */
  latest: string | undefined;
  /** The function has ended, so no code of the workflow's sees how the rest settles. */
  isOver = false;
  /** The region of the workflow's own function. It alone keeps the next two members, for all regions. */
  readonly root: Region;
  /** How many calls have been made. */
  calls = 0;
  /** Whether any has thrown. */
  hasThrown = false;
  private readonly scope: Scope;
  private readonly visits = new Map<string, number>();
  /** What has been started here and has not settled, by position, and whether it is shielded. */
  private readonly pending = new SmallMap<string, boolean>();
  private callsAfterCancel = 0;

  constructor(
    readonly run: CoreRun,
    private readonly place: Place,
    private readonly around?: Region,
  ) {
    this.root = around?.root ?? this;
    this.scope = place.scope.child();
  }

  /** The function has neither ended nor been cancelled, and is waiting for nothing that it started. */
  get isStranded(): boolean {
    return !this.scope.cancelled && this.pending.size === 0;
  }

  /** Nothing runs beside the latest call, so no race decided its position. */
  get isSequential(): boolean {
    return this.pending.size <= 1 && (this.around?.isSequential ?? true);
  }

  /** Starts `work` at a position of its own. Once the region is over, nothing starts and nothing settles. */
  start<Result>(name: string, work: (place: Place) => Promise<Result>, isShielded = false): Promise<Result> {
    if (this.isOver) return never();
    if (this.scope.cancelled && !isShielded && ++this.callsAfterCancel > MOST_CALLS_AFTER_CANCEL) return never();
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

  /** Runs the region's function, then stops what it left running. If the function succeeded, that is undone too. */
  async complete<Result>(body: () => Result | Promise<Result>): Promise<Result> {
    const { run, place } = this;
    const { mark } = run.undos;
    let result: Result;
    try {
      result = await this.unlessStranded(body());
    } catch (error) {
      const thrown = unwrapped(error);
      if (!isDeliberate(thrown)) return run.host.bug(thrown);
      await this.stopLeftovers();
      // Code that wraps whatever it catches must not turn a cancel into a fault.
      throw place.scope.cancelled && causesOf(thrown).some((cause) => cause instanceof Cancelled)
        ? new Cancelled()
        : thrown;
    }
    for (const position of (await this.stopLeftovers()).reverse()) {
      await unwind(run, { ...place, position }, startUnwinding(mark, cancellation('the workflow went on without it')));
    }
    return result;
  }

  private async settle<Result>(name: string, position: string, work: (place: Place) => Promise<Result>) {
    try {
      const result = await work({ ...this.place, position, scope: this.scope });
      if (!this.isOver) return result;
    } catch (thrown) {
      // The workflow's `catch` must not pass over a wrong call as it would over a step's failure.
      if (!isDeliberate(thrown)) return await this.run.host.bug(thrown);
      this.root.hasThrown = true;
      if (!this.isOver) throw handToWorkflow(thrown);
    } finally {
      this.pending.delete(position);
      this.latest = name;
    }
    return never();
  }

  /** A cancel cannot reject a promise of the workflow's own making, so a function that waits on one is left there. */
  private unlessStranded<Result>(result: Result | Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      Promise.resolve(result).then(resolve, reject);
      this.scope.onCancel(() => {
        if (!this.isOver) void this.run.host.until(() => this.pending.size === 0).then(() => reject(new Cancelled()));
      });
    });
  }

  /** Waits for all that is pending, and gives the positions of what it had to stop. */
  private async stopLeftovers(): Promise<string[]> {
    const leftovers = [];
    for (const [position, isShielded] of this.pending.entries()) if (!isShielded) leftovers.push(position);
    this.isOver = true;
    this.scope.cancel();
    this.scope.close();
    if (this.pending.size > 0) await this.run.host.until(() => this.pending.size === 0);
    return leftovers;
  }
}
