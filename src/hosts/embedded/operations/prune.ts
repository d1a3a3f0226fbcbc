import { setImmediate } from 'node:timers/promises';
import { Sealer } from '../../../codec/sealer.ts';
import { EngineError } from '../../../core/engine-error.ts';
import type { StoredRun } from '../../../store/rows.ts';
import type { RunCache } from '../running/run-cache.ts';
import type { Runtime } from '../running/runtime.ts';
import { Records } from '../storage/records.ts';

/** Few enough that the runs which share the commit hardly wait. */
const RUNS_IN_A_COMMIT = 200;

/**
 * Removes the runs that ended by a given time with nothing left to repair, and remembers their ids. A run goes together
 * with its children or not at all, since a redrive of the parent reads them. Then it removes the events and the workflow
 * files that nothing needs any more.
 */
export class Pruning {
  /** Redacted entries name every child, so this needs no key, and works after the key has been retired. */
  private readonly withoutKey: Records;

  constructor(
    private readonly runtime: Runtime,
    private readonly cache: RunCache,
    private readonly endedBy: number,
  ) {
    this.withoutKey = new Records(runtime.store, new Sealer(undefined));
  }

  /** Resolves with how many runs went. */
  async run(dryRun: boolean): Promise<number> {
    const { runtime, cache, endedBy } = this;
    let removed = 0;
    for (let after = 0; !cache.isClosing;) {
      const runs = await runtime.store.expiredRuns(endedBy, { after, limit: RUNS_IN_A_COMMIT });
      if (runs.length === 0) break;
      after = runs.at(-1)!.key;
      const families: number[][] = [];
      for (const run of runs) families.push(await this.familyOf(run).catch(keepIfDamaged));
      removed += dryRun
        ? families.flat().length
        : await runtime.committer.apply({ kind: 'remove-runs', families, endedBy });
    }
    if (!dryRun) await this.removeEvents();
    if (!dryRun && !cache.isClosing)
      await runtime.definitions.removeUnused(() => new Set(cache.all().map(({ info }) => info.definition)));
    return removed;
  }

  /** A run that has had an event remembers that without it. The sink and the schedules keep their own copies. */
  private async removeEvents(): Promise<void> {
    const { store, committer, time } = this.runtime;
    for (let after: number | undefined = 0; after !== undefined && !this.cache.isClosing;) {
      const { events, next }: Awaited<ReturnType<typeof store.needlessEvents>> = await store.needlessEvents(
        after,
        time.now(),
      );
      await (events.length > 0 ? committer.apply({ kind: 'remove-events', events, now: time.now() }) : setImmediate());
      after = next;
    }
  }

  /** The keys of the run and its descendants. Empty if one of them must stay, or if the run goes with its parent. */
  private async familyOf(head: StoredRun): Promise<number[]> {
    const { store } = this.runtime;
    const parent = await this.parentOf(head);
    if (parent !== undefined && (await store.hasRun(parent))) return [];
    const family = [head];
    for (const member of family) {
      const children = await this.childrenOf(member);
      if (children.length === 0) continue;
      const ids: string[] = [];
      // A child's chosen id may be that of a run which another caller started.
      for (const child of await store.findRuns(children))
        if ((await this.parentOf(child)) === member.id) ids.push(child.id);
      const expired = ids.length > 0 ? await store.expiredRuns(this.endedBy, { ids }) : [];
      if (expired.length < ids.length) return [];
      for (const child of expired) family.push(child);
    }
    return family.map(({ key }) => key);
  }

  private async parentOf(run: StoredRun): Promise<string | undefined> {
    const [first] = (await this.withoutKey.history(run, 0, 0, { mayRedact: true })).entries;
    return first?.t === 'start' ? first.info.parent?.id : undefined;
  }

  private async childrenOf(run: StoredRun): Promise<string[]> {
    const children = new Set<string>();
    for await (const { entries } of this.withoutKey.historyInParts(run))
      for (const entry of entries) if (entry.t === 'child' && !entry.detached) children.add(entry.runId);
    return [...children];
  }
}

function keepIfDamaged(error: unknown): number[] {
  if (error instanceof EngineError && error.code === 'encoding') return [];
  throw error;
}
