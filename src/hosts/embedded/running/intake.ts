import { isFinished } from '../../../core/status.ts';
import type { Agenda, RunName, RunRow } from '../../../store/rows.ts';
import type { Adoptions } from './adoptions.ts';
import type { Handover } from './handover.ts';
import type { Loader } from './loader.ts';
import type { RunCache } from './run-cache.ts';
import type { Runtime } from './runtime.ts';
import type { StoredQueues } from './stored-queues.ts';

const MOST_LOADING = 200;
/** Runs with work to do get more room than those that only wait. */
const BUSY_FOR_EACH_WAITING = 50;
const SMALLEST_RESERVE = 10;

/** Why a run is wanted. `fresh`: it fell due after its workflow's backlog had run out of room. */
type Reason = 'due' | 'fresh' | 'command' | 'queue' | 'offer';

/** The runs of one workflow that are wanted for one reason. */
interface Lane {
  /** How many of the runs that it took in are still being read, or have work in flight. */
  busy: number;
  /** Since when it has had no room. */
  fullSince?: number | undefined;
}

export interface IntakeSources {
  cache: RunCache;
  loader: Loader;
  adoptions: Adoptions;
  queues: StoredQueues;
  handover: Handover;
}

/**
 * Takes in the runs with no owner that have work to do, within a bound on memory. The lanes share most of the room and
 * take turns. Each also has a reserve, so a crowd of slow calls holds up only the backlog that it came from.
 *
 * Runs that callers start are not counted. They are in memory already, and counting them would only stop the others.
 */
export class Intake {
  private readonly lanes = new Map<string, Lane>();
  private readonly taken = new Map<string, Lane>();
  private readonly shared: number;
  private readonly reserve: number;
  private busy = 0;

  constructor(
    private readonly runtime: Runtime,
    private readonly sources: IntakeSources,
  ) {
    const { mostWaiting } = sources.cache;
    this.shared = mostWaiting * BUSY_FOR_EACH_WAITING + MOST_LOADING;
    this.reserve = Math.max(2 * mostWaiting, SMALLEST_RESERVE);
  }

  /** If more runs may be ready than it took, `onBacklog` is called once those that it took have been read. */
  async takeIn(agenda: Agenda, onBacklog: () => void): Promise<void> {
    const { loader, handover, queues } = this.sources;
    const room = MOST_LOADING - loader.loading;
    if (room <= 0) return;
    this.countBusy();
    const offers = this.laneOf('', 'offer');
    for (const id of await handover.tryOffered(agenda, Math.min(room, this.roomIn(offers)))) this.count(id, offers);

    const loads = [];
    for (const [id, lane] of interleave(await this.candidates(agenda, room))) {
      if (loads.length === room) break;
      if (loader.isLoading(id) || this.roomIn(lane) <= 0) continue;
      this.count(id, lane);
      loads.push(loader.wake(id));
    }
    if (loads.length >= Math.min(room, queues.fullHead)) void Promise.all(loads).then(onBacklog);
  }

  private count(id: string, lane: Lane): void {
    this.taken.set(id, lane);
    this.busy++;
    lane.busy++;
  }

  /** Idle runs are bounded by eviction. */
  private countBusy(): void {
    const { cache, loader } = this.sources;
    this.busy = 0;
    for (const lane of this.lanes.values()) lane.busy = 0;
    for (const [id, lane] of this.taken) {
      const run = cache.get(id);
      if (!run && !loader.isLoading(id)) this.taken.delete(id);
      else if (!run?.isIdle) this.count(id, lane);
    }
  }

  private roomIn(lane: Lane): number {
    return Math.max(this.shared - this.busy, this.reserve - lane.busy);
  }

  private laneOf(workflow: string, reason: Reason): Lane {
    const name = `${reason} ${workflow}`;
    if (!this.lanes.has(name)) this.lanes.set(name, { busy: 0 });
    return this.lanes.get(name)!;
  }

  /** For each lane, the ids of the runs that it would take, in order. */
  private async candidates({ runsDueAt, hasQueuedRuns }: Agenda, room: number): Promise<Map<Lane, string[]>> {
    const { store, workflows, resume, time } = this.runtime;
    const { loader, queues } = this.sources;
    const now = time.now();
    const candidates = new Map<Lane, string[]>();
    const add = (reason: Reason, runs: RunName[]) => {
      for (const { id, workflow } of runs) {
        if (loader.isLoading(id) || loader.isBackingOff(id)) continue;
        const lane = this.laneOf(workflow, reason);
        if (!candidates.has(lane)) candidates.set(lane, []);
        candidates.get(lane)!.push(id);
      }
    };
    const skipped = loader.loading + loader.failing.length;
    const addDue = async (workflow: string, reason: Reason, after: number) => {
      const limit = Math.min(room, this.roomIn(this.laneOf(workflow, reason)));
      const hasAny = (runsDueAt.get(workflow) ?? Infinity) <= now;
      if (limit > 0 && hasAny) add(reason, await store.dueRuns(workflow, after, now, limit + skipped));
    };

    add('due', await this.adoptedAndDue(now));
    for (const workflow of resume ? workflows.keys() : []) {
      const backlog = this.laneOf(workflow, 'due');
      await addDue(workflow, 'due', -1);
      // A backlog that only trickles in, as slow calls end, is still in the way of what falls due behind it.
      const isHeldUp = this.roomIn(backlog) <= (candidates.get(backlog)?.length ?? 0);
      backlog.fullSince = isHeldUp ? (backlog.fullSince ?? now) : undefined;
      if (backlog.fullSince === undefined) continue;
      await addDue(workflow, 'fresh', backlog.fullSince);
      add('command', await store.commandedRuns(workflow, MOST_LOADING));
    }
    if (hasQueuedRuns) add('queue', await queues.nearTheFront());
    return candidates;
  }

  private async adoptedAndDue(now: number): Promise<RunRow[]> {
    const { cache, adoptions } = this.sources;
    const asOf = adoptions.latest;
    const absent = adoptions.ids.filter((id) => !cache.has(id));
    const rows = absent.length > 0 ? await this.runtime.store.findRuns(absent) : [];
    for (const { id, status, attention } of rows) if (isFinished(status) && !attention) adoptions.remove(id, asOf);
    return rows
      .filter(({ wakeAt }) => wakeAt !== null && wakeAt <= now)
      .sort((one, other) => one.wakeAt! - other.wakeAt!);
  }
}

/** The first run of every lane, then the second of every lane, and so on. */
function interleave(candidates: Map<Lane, string[]>): [id: string, lane: Lane][] {
  return [...candidates]
    .flatMap(([lane, ids]) => ids.map((id, rank) => ({ id, lane, rank })))
    .sort((one, other) => one.rank - other.rank)
    .map(({ id, lane }) => [id, lane]);
}
