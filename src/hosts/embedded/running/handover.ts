import { readCause } from '../../causes.ts';
import { isInput } from '../../journal/entries.ts';
import { findMissing } from '../../shared/find-missing.ts';
import { Offers } from '../storage/offers.ts';
import type { RunRow } from '../storage/runs.ts';
import type { Recovered } from './run-setup.ts';
import type { Runtime } from './runtime.ts';

const MOST_REMEMBERED = 10_000;

/**
 * Moves a run from a process that lacks its step, or whose code does not fit it, to one that can go on with it. The
 * first offers the run. Each other replays it without claiming it, and writes nothing unless its own code gets further.
 */
export class Handover {
  private readonly offers: Offers;
  private lastSeen: number;
  /** How far each run had got when it was taken here. A bug that shows only after a replay would else go to and fro. */
  private readonly taken = new Map<string, string>();

  constructor(private readonly runtime: Runtime) {
    this.offers = new Offers(runtime.store.db);
    // An engine that opens tries all its blocked runs anyway.
    this.lastSeen = this.offers.last;
    if (runtime.resume) this.offers.tidy();
  }

  /** For a run that this process has just given up. */
  offerIfBlocked({ key, cause }: RunRow): void {
    if (cause === null || readCause(cause).kind !== 'bug') return;
    const { committer, owners } = this.runtime;
    // If this write fails, the run stays blocked until an engine opens or closes.
    committer.write(() => this.offers.add(key, owners.id)).catch(() => {});
  }

  /** The ids of up to `limit` runs that others have offered. It stops at one that cannot be looked at yet. */
  nextOffered(limit: number, isBusy: (id: string) => boolean): string[] {
    const ids = [];
    for (const { number, id, owner } of this.offers.after(this.lastSeen, limit)) {
      if (isBusy(id)) break;
      this.lastSeen = number;
      if (owner !== this.runtime.owners.id) ids.push(id);
    }
    return ids;
  }

  /** Whether to claim an offered run, given its replay. */
  accepts(
    { id, base }: RunRow,
    { replayed: { execution }, entries }: Pick<Recovered, 'replayed' | 'entries'>,
  ): boolean {
    if (execution.hasBug || findMissing(execution.operations.values(), this.runtime)) return false;
    const progress = `${base} ${entries.filter(isInput).length}`;
    if (this.taken.get(id) === progress) return false;
    this.taken.set(id, progress);
    if (this.taken.size > MOST_REMEMBERED) this.taken.delete(this.taken.keys().next().value!);
    return true;
  }
}
