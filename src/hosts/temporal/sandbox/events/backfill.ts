// A TypeScript workflow's selectors are not known until a run reaches its `receive`. So each event is also kept by the
// router of its type, which sends it on when a run turns out to wait with a selector that its publisher did not know.
import type { BackfillRequest, Published } from '../../wire/events.ts';
import type { SystemActivityRunner } from '../system-activities.ts';
import { type KeptEvent, type Page, readPage } from './pages.ts';

/** The events that were published after `since`, and no later than `until`. */
type Period = BackfillRequest & { until: number };

/** An event to send on, or the blobs of a page to look for some in. */
export type Backfill = Period & ({ published: Published } | { keepers: string[] });

export interface BackfillState {
  kept: KeptEvent[];
  pages?: Page[];
  /** By the number of a selector: the events after this time have been sent on, or are about to be. */
  backfilledSince?: Record<number, number>;
}

const owedAmong = (events: Omit<KeptEvent, 'bytes'>[], period: Period): Backfill[] =>
  events
    .filter(({ at, selectors = 0 }) => selectors <= period.number && at > period.since && at <= period.until)
    .map(({ event, at }) => ({ ...period, published: { event, at } }));

/** The work that a request adds to that of earlier ones. */
export function planBackfill(state: BackfillState, request: BackfillRequest): Backfill[] {
  const { number, since } = request;
  const backfilledSince = (state.backfilledSince ??= {});
  const period = { ...request, until: backfilledSince[number] ?? Number.MAX_SAFE_INTEGER };
  if (since >= period.until) return [];
  backfilledSince[number] = since;
  const pages = (state.pages ?? []).filter(({ at }) => at > since);
  return [...pages.map(({ keepers }) => ({ ...period, keepers })), ...owedAmong(state.kept, period)];
}

/** Does one piece of the work, and gives the pieces that it leads to. */
export async function backfillSome(
  { pages = [] }: BackfillState,
  next: Backfill,
  system: SystemActivityRunner,
): Promise<Backfill[]> {
  if ('published' in next) return system.runLocal('backfill', next.published, next.selector).then(() => []);
  const { keepers, ...period } = next;
  const isStillKept = pages.some((page) => page.keepers[0] === keepers[0]);
  return isStillKept ? owedAmong(await readPage({ keepers }, system), period) : [];
}
