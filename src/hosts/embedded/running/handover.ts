import type { Agenda, RunRow } from '../../../store/rows.ts';
import { isInput } from '../../journal/entries.ts';
import { findMissing } from '../../shared/find-missing.ts';
import type { Adoptions } from './adoptions.ts';
import type { Loader } from './loader.ts';
import type { Recovered } from './run-setup.ts';
import type { Runtime } from './runtime.ts';

const MOST_REMEMBERED = 10_000;

/**
 * Moves a run from a process that lacks its step, or whose code does not fit it, to one that can go on with it. The
 * first process offers the run. Each other replays it without claiming it, and claims it only if its code gets further.
 */
export class Handover {
  private lastSeen = 0;
  /** How far each run had got when it was claimed here, so that a bug which shows only later does not send it to and fro. */
  private readonly claimed = new Map<string, string>();

  constructor(
    private readonly runtime: Runtime,
    private readonly adoptions: Adoptions,
    private readonly loader: Loader,
  ) {}

  /** For an engine that opens, and is about to try all its blocked runs anyway. */
  async skipEarlierOffers(): Promise<void> {
    const { store, committer, resume } = this.runtime;
    this.lastSeen = (await store.agenda([])).lastOffer;
    if (this.lastSeen > 0 && resume) await committer.apply({ kind: 'tidy-offers' });
  }

  /** Looks at up to `limit` runs that other processes have offered. Resolves with the ids of those that it reads. */
  async tryOffered({ lastOffer }: Agenda, limit: number): Promise<string[]> {
    const { store } = this.runtime;
    if (lastOffer <= this.lastSeen || limit <= 0) return [];
    const offered = [];
    let { lastSeen } = this;
    for (const { number, id, owner } of await store.offers(lastSeen, limit)) {
      // The reading that is under way may have seen the run before it was offered.
      if (this.loader.isLoading(id)) break;
      lastSeen = number;
      if (owner !== store.session?.owner) offered.push(id);
    }
    const ours = (await store.findRuns(offered)).filter((row) => row.attention && this.adoptions.executes(row));
    this.lastSeen = lastSeen;
    for (const { id } of ours) this.loader.tryOut(id, (row, recovered) => this.accept(row, recovered));
    return ours.map(({ id }) => id);
  }

  private accept({ id, base }: RunRow, { replayed: { execution }, entries }: Recovered): boolean {
    if (execution.hasBug || findMissing(execution.operations.values(), this.runtime)) return false;
    const progress = `${base} ${entries.filter(isInput).length}`;
    if (this.claimed.get(id) === progress) return false;
    this.claimed.set(id, progress);
    if (this.claimed.size > MOST_REMEMBERED) this.claimed.delete(this.claimed.keys().next().value!);
    return true;
  }
}
