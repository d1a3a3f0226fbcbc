import { Cancelled, causesOf, Failure } from '../core/failure.ts';
import { type Place, positionOf, positionPart } from '../core/place.ts';
import { cancellation } from '../core/problem.ts';
import type { Run } from '../core/run.ts';
import type { Scope } from '../core/scope.ts';
import { startUnwinding, unwind } from '../core/unwind.ts';

export const never = (): Promise<never> => new Promise(() => {});

/** The work that one function of a workflow starts. None of it outlives the function. */
export class Region {
  private readonly scope: Scope;
  private readonly visits = new Map<string, number>();
  /** The positions of what has been started here and has not settled. */
  private readonly pending = new Set<string>();
  /** How much work, here and in the regions inside, is waiting for the host. */
  private active = 0;
  private isOver = false;

  constructor(
    readonly run: Run,
    private readonly place: Place,
    private readonly parent?: Region,
  ) {
    this.scope = place.scope.child();
  }

  /** Starts `work` at a position of its own. Once the region is over, nothing starts and nothing settles. */
  start<Result>(name: string, work: (place: Place) => Promise<Result>, isShielded = false): Promise<Result> {
    if (this.isOver) return never();
    const visit = this.visits.get(name) ?? 0;
    this.visits.set(name, visit + 1);
    const position = positionOf(this.place.position, name.startsWith('@') ? name : positionPart(name), visit);
    if (!isShielded) this.pending.add(position);
    const result = work({ ...this.place, position, scope: this.scope }).finally(() => {
      this.pending.delete(position);
      return this.isOver ? never() : undefined;
    });
    // A failure that the workflow never awaits must not end the process.
    result.catch(() => {});
    return result;
  }

  /** Marks work that is sure to settle once cancelled, and so can be waited for. The workflow's own code is not. */
  awaitHost<Result>(work: Promise<Result>): Promise<Result> {
    this.count(1);
    return work.finally(() => this.count(-1));
  }

  /** Runs the region's function, then stops what it left running. If the function succeeded, that is undone too. */
  async complete<Result>(body: () => Result | Promise<Result>): Promise<Result> {
    const { run, place } = this;
    const { mark } = run.undos;
    let result: Result;
    try {
      result = await body();
    } catch (thrown) {
      if (!(thrown instanceof Failure || thrown instanceof Cancelled)) return run.host.bug(thrown);
      await this.asPartOfParent(this.stopLeftovers());
      // Code that wraps whatever it catches must not turn a cancel into a fault.
      throw place.scope.cancelled && causesOf(thrown).some((cause) => cause instanceof Cancelled)
        ? new Cancelled()
        : thrown;
    }
    await this.asPartOfParent(this.undoLeftovers(mark));
    return result;
  }

  asPartOfParent<Result>(work: Promise<Result>): Promise<Result> {
    return this.parent?.awaitHost(work) ?? work;
  }

  private count(change: number): void {
    this.active += change;
    this.parent?.count(change);
  }

  private async stopLeftovers(): Promise<string[]> {
    const leftovers = [...this.pending];
    this.isOver = true;
    this.scope.cancel();
    this.scope.close();
    if (leftovers.length > 0 || this.active > 0) await this.run.host.until(() => this.active === 0);
    return leftovers;
  }

  private async undoLeftovers(mark: number): Promise<void> {
    for (const position of (await this.stopLeftovers()).reverse()) {
      await unwind(
        this.run,
        { ...this.place, position },
        startUnwinding(mark, cancellation('the workflow went on without it')),
      );
    }
  }
}
