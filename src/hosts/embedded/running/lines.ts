import { lineNamed, waitQueueOf } from '../drivers/line.ts';
import type { ParkedRun } from '../storage/lines.ts';
import type { LiveRun } from './live-run.ts';
import type { Residents } from './residents.ts';
import type { Runtime } from './runtime.ts';

/** Reading a run back costs a replay, so far more may stay in line than may wait for a timer or an event. */
const IN_LINE_FOR_EACH_WAITING = 49;
const SHORTEST_HEAD = 10;
/** An eviction goes below the limit, so that the next is not due at once. */
const KEPT_AFTER_EVICTION = 0.9;
/** A dependency's name can come from a run's data, so there may be very many lines. */
const LINES_FOR_EACH_TICK = 50;

/**
 * Keeps the heads of the lines at dependencies in memory, and their tails in the database. A run in a tail is read
 * back once, when its turn is near.
 */
export class WaitingLines {
  /** How many callers should be in memory ahead of a stored tail. */
  readonly fullHead: number;
  private readonly most: number;
  /** Less than `fullHead` while there are too many lines for that. No run is read back only to be evicted again. */
  private head: number;
  private lastVisited = '';

  constructor(
    private readonly runtime: Runtime,
    private readonly residents: Residents,
  ) {
    this.head = this.fullHead = Math.max(residents.mostWaiting, SHORTEST_HEAD);
    this.most = Math.max(residents.mostWaiting * IN_LINE_FOR_EACH_WAITING, 2 * SHORTEST_HEAD);
  }

  /** Of the idle runs that are in line, those that stand furthest back leave memory. */
  evict(runs: LiveRun[]): void {
    if (runs.length < this.most / 2) this.head = this.fullHead;
    if (runs.length <= this.most) return;
    const positions = runs.map((run) => ({ run, position: this.positionOf(run) }));
    const evicted = positions
      .sort((one, other) => one.position - other.position)
      .slice(Math.floor(this.most * KEPT_AFTER_EVICTION));
    this.head = Math.min(this.fullHead, evicted[0]!.position);
    for (const { run } of evicted) run.leave();
  }

  private positionOf(run: LiveRun): number {
    let position = Infinity;
    for (const driver of run.waitingOnOthers.keys()) position = Math.min(position, driver.positionInLine ?? Infinity);
    return position;
  }

  /** The stored runs whose turn is near, in order for each line. Each call goes on where the last one stopped. */
  nearTheirTurn(): ParkedRun[] {
    const near: ParkedRun[] = [];
    for (let visited = 0; visited < LINES_FOR_EACH_TICK; visited++) {
      this.lastVisited = this.runtime.store.runs.lines.lineAfter(this.lastVisited) ?? '';
      if (this.lastVisited === '') break;
      near.push(...this.nearIn(this.lastVisited));
    }
    return near;
  }

  private nearIn(name: string): ParkedRun[] {
    const { runtime, residents } = this;
    const [first] = this.firstIn(name, 1);
    if (!first) return [];
    const line = lineNamed(name);
    const queue = waitQueueOf(runtime, line);
    const now = runtime.time.now();
    const ahead = queue.countJoinedBy(first.since);
    const { unavailable, nextSlotAt } = queue.status(now);
    const wouldBeServed = (line.failFast && unavailable !== undefined) || (ahead === 0 && nextSlotAt <= now);
    const wanted = wouldBeServed ? Math.max(this.head, 1) : this.head - ahead;
    // Those that are being read come first in the line, and count towards its head.
    return wanted > 0 ? this.firstIn(name, wanted).filter(({ id }) => !residents.loading.has(id)) : [];
  }

  /** Only runs that this process can work on, and can read. */
  private firstIn(line: string, count: number): ParkedRun[] {
    const { setbacks } = this.residents;
    const limit = count + setbacks.runs.length;
    return this.runtime.store.runs.lines
      .workflowsIn(line)
      .flatMap((workflow) => this.firstOfWorkflow(line, workflow, limit))
      .filter(({ id }) => !setbacks.isPaused(id))
      .sort((one, other) => one.since - other.since)
      .slice(0, count);
  }

  private firstOfWorkflow(line: string, workflow: string, limit: number): ParkedRun[] {
    const { store, resume, workflows } = this.runtime;
    const { adopted } = this.residents;
    const isResumed = resume && workflows.has(workflow);
    if (!isResumed && adopted.size === 0) return [];
    const first = store.runs.lines.first(line, workflow, limit);
    if (isResumed || first.every(({ id }) => adopted.has(id))) return first;
    return store.runs.lines.first(line, workflow, limit, [...adopted.keys()]);
  }
}
