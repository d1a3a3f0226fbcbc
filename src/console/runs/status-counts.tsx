import { RUN_STATUSES } from '../../core/status.ts';
import { useCounts } from '../data/queries.ts';
import { links, type Params } from '../data/route.ts';
import { STATUS_TONES } from '../parts/status.tsx';
import { formatCount } from '../parts/words.ts';

/** How many runs have each status, as links that narrow `filter` to it. */
export function StatusCounts({ filter, marksCurrent }: { filter: Params; marksCurrent?: boolean }) {
  const { data: counts } = useCounts(filter.workflow);
  // The counts cannot be filtered by anything else, and would then contradict the list.
  const isCounted = Object.entries(filter).every(([name, value]) => !value || name === 'status' || name === 'workflow');
  const chip = (status: string | undefined, tone: string, count: number | undefined) => (
    <a
      key={status}
      class={`chip ${tone}`}
      href={links.runs({ ...filter, status })}
      aria-current={marksCurrent && filter.status === status}
    >
      {status ?? 'all runs'} {isCounted && count !== undefined && <strong>{formatCount(count)}</strong>}
    </a>
  );
  return (
    <nav class="chips" aria-label="Runs by status">
      {chip(undefined, 'all', counts && RUN_STATUSES.reduce((sum, status) => sum + counts[status], 0))}
      {RUN_STATUSES.filter((status) => counts?.[status] || status === filter.status).map((status) =>
        chip(status, STATUS_TONES[status], counts?.[status]),
      )}
    </nav>
  );
}
