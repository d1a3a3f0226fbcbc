import { parseJson } from '../../core/json-text.ts';
import { toPayload } from '../../core/payload.ts';
import type { BulkRepairRequest, BulkRepairResult, RepairRequest, RunPage } from '../../server/api.ts';
import { get, post, runPath } from '../data/api.ts';
import type { Params } from '../data/route.ts';
import type { RepairOption } from './repairs.ts';

/** One run, runs that were ticked, or the runs that a filter with a `cause` finds. */
export type RepairSubject =
  { run: string; target?: string; idempotencyKey?: string } | { runs: string[] } | { filter: Params };

const BATCH = 500;

/** The runs are fixed before anyone confirms, so that a repair never reaches one that turned up later. */
export async function runsOf(subject: RepairSubject): Promise<string[]> {
  if (!('filter' in subject)) return 'run' in subject ? [subject.run] : subject.runs;
  const ids = [];
  let cursor: string | undefined;
  do {
    const page = await get<RunPage>('runs', { ...subject.filter, limit: String(BATCH), cursor });
    ids.push(...page.runs.map(({ id }) => id));
    cursor = page.next;
  } while (cursor);
  return ids;
}

export function parseOutput(text: string): unknown {
  try {
    return toPayload(parseJson(text), 'it');
  } catch (cause) {
    throw new Error(`the output cannot be read as JSON: ${(cause as Error).message}`, { cause });
  }
}

/** Reports after each request, so that what was done is known even if a later one fails. */
export async function send(
  { action, as, hash, force }: RepairOption,
  subject: RepairSubject,
  runs: string[],
  { note, output, pastWindow }: Pick<RepairRequest, 'note' | 'output' | 'pastWindow'>,
  report: (result: BulkRepairResult) => void,
): Promise<BulkRepairResult> {
  if ('run' in subject) {
    const request: RepairRequest = { target: subject.target, as, hash, force, note, output, pastWindow };
    await post(`${runPath(subject.run)}/${action}`, request);
    return { accepted: runs, refused: [] };
  }
  const filter = 'filter' in subject ? { cause: subject.filter.cause } : undefined;
  let total: BulkRepairResult = { accepted: [], refused: [] };
  for (let from = 0; from < runs.length; from += BATCH) {
    const request: BulkRepairRequest = {
      action,
      as,
      hash,
      force,
      note,
      pastWindow,
      filter,
      runs: runs.slice(from, from + BATCH),
    };
    const { accepted, refused } = await post<BulkRepairResult>('repairs', request);
    report((total = { accepted: [...total.accepted, ...accepted], refused: [...total.refused, ...refused] }));
  }
  return total;
}
