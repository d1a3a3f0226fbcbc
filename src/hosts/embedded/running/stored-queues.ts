import type { QueuedRun } from '../../../store/rows.ts';
import { storedQueueNamed, waitQueuesOf } from '../drivers/stored-queue.ts';
import type { Adoptions } from './adoptions.ts';
import type { LiveRun } from './live-run.ts';
import type { Loader } from './loader.ts';
import type { Runtime } from './runtime.ts';

/** Reading a run back costs a replay, so far more may stay in a queue than may wait for a timer or an event. */
const QUEUED_FOR_EACH_WAITING = 49;
const SHORTEST_HEAD = 10;
/** An eviction goes below the limit, so that the next is not due at once. */
const KEPT_AFTER_EVICTION = 0.9;
/** Each tenant has its own, and a dependency's name can come from a run's data, so there may be very many queues. */
const QUEUES_FOR_EACH_TICK = 50;

/**
 * Keeps the heads of the wait queues at dependencies in memory, and their tails in the store. A run in a tail is read
 * back once, when it is near the front.
 */
export class StoredQueues {
  /** How many waiters should be in memory ahead of a stored tail. */
  readonly fullHead: number;
  private readonly most: number;
  /** Less than `fullHead` while there are too many queues for that. No run is read back only to be evicted again. */
  private head: number;
  private lastVisited = '';

  constructor(
    private readonly runtime: Runtime,
    private readonly adoptions: Adoptions,
    private readonly loader: Loader,
    mostWaiting: number,
  ) {
    this.head = this.fullHead = Math.max(mostWaiting, SHORTEST_HEAD);
    this.most = Math.max(mostWaiting * QUEUED_FOR_EACH_WAITING, 2 * SHORTEST_HEAD);
  }

  /** Of the idle runs that are queued, those that are furthest back leave memory. */
  evict(runs: LiveRun[]): void {
    if (runs.length < this.most / 2) this.head = this.fullHead;
    if (runs.length <= this.most) return;
    const evicted = runs
      .map((run) => ({ run, position: run.positionInQueue }))
      // A run whose slot is being fetched has work to do in a moment.
      .filter(({ position }) => position >= 0)
      .sort((one, other) => one.position - other.position)
      .slice(Math.floor(this.most * KEPT_AFTER_EVICTION));
    this.head = Math.min(this.fullHead, evicted[0]?.position ?? this.head);
    for (const { run } of evicted) run.leave();
  }

  /** The stored runs that should be read back, in order for each queue. Each call goes on where the last one stopped. */
  async nearTheFront(): Promise<QueuedRun[]> {
    const near: { run: QueuedRun; rank: number }[] = [];
    for (let visited = 0; visited < QUEUES_FOR_EACH_TICK; visited++) {
      this.lastVisited = (await this.runtime.store.queueAfter(this.lastVisited)) ?? '';
      if (this.lastVisited === '') break;
      near.push(...(await this.nearTheFrontOf(this.lastVisited)).map((run, rank) => ({ run, rank })));
    }
    // There may not be room for all, so the first of every queue goes before the second of any.
    return near.sort((one, other) => one.rank - other.rank).map(({ run }) => run);
  }

  private async nearTheFrontOf(name: string): Promise<QueuedRun[]> {
    const { runtime, loader } = this;
    const [first] = await this.firstIn(name, 1);
    if (!first) return [];
    const stored = storedQueueNamed(name);
    const waitQueues = waitQueuesOf(runtime, stored);
    const queue = waitQueues.of(stored.dependency);
    const now = runtime.time.now();
    const { unavailable, nextSlotAt } = queue.status(now);
    const ahead = queue.countJoinedBy(first.since, stored.tenant);
    const isWithinOwnLimits = waitQueues.nextSlotOfTenant(stored.dependency, stored.tenant, now) <= now;
    // With more tenants than there is room for, newer ones would otherwise keep a stored one out for good.
    const isOvertaken = stored.tenant !== undefined && !unavailable && (queue.firstSince ?? 0) > first.since;
    const wouldBeServed =
      (stored.failFast && unavailable) || (ahead === 0 && isWithinOwnLimits && (nextSlotAt <= now || isOvertaken));
    const wanted = wouldBeServed ? Math.max(this.head, 1) : this.head - ahead;
    // The runs that are being read come first in the queue, and count towards its head.
    return wanted > 0 ? (await this.firstIn(name, wanted)).filter(({ id }) => !loader.isLoading(id)) : [];
  }

  /** Only runs that this process can work on, and can read. */
  private async firstIn(queue: string, count: number): Promise<QueuedRun[]> {
    const limit = count + this.loader.failing.length;
    const workflows = await this.runtime.store.workflowsInQueue(queue);
    return (await Promise.all(workflows.map((workflow) => this.firstOfWorkflow(queue, workflow, limit))))
      .flat()
      .filter(({ id }) => !this.loader.isBackingOff(id))
      .sort((one, other) => one.since - other.since)
      .slice(0, count);
  }

  private async firstOfWorkflow(queue: string, workflow: string, limit: number): Promise<QueuedRun[]> {
    const { adoptions, runtime } = this;
    if (!adoptions.resumes(workflow) && adoptions.isEmpty) return [];
    const first = await runtime.store.queuedRuns(queue, workflow, limit);
    if (first.every((run) => adoptions.executes(run))) return first;
    return runtime.store.queuedRuns(queue, workflow, limit, adoptions.ids);
  }
}
