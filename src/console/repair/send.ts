import { parseJson } from '../../core/json-text.ts';
import { toPayload } from '../../core/payload.ts';
import type {
  BulkRepairRequest,
  BulkRepairResult,
  RepairPreview,
  RepairRequest,
  RepairResult,
  RunPage,
} from '../../server/api.ts';
import { ApiError, get, post, runPath } from '../data/api.ts';
import type { Params } from '../data/route.ts';
import type { RepairOption } from './repairs.ts';
import { forget, newPress, type Press, remember, unfinished } from './unfinished.ts';

/** One run, runs that were ticked, or the runs that a filter with a `cause` finds. */
export type RepairSubject =
  { run: string; target?: string; idempotencyKey?: string } | { runs: string[] } | { filter: Params };

const BATCH = 500;

/** The runs that a repair is for. A group has `errors` too, of as many of its newest runs as one request takes. */
export interface Reach {
  runs: string[];
  errors?: RepairPreview['errors'];
}

/** The runs are fixed before anyone confirms, so that a repair never reaches one that turned up later. */
export async function reachOf(subject: RepairSubject): Promise<Reach> {
  if (!('filter' in subject)) return { runs: 'run' in subject ? [subject.run] : subject.runs };
  const ids: string[] = [];
  let cursor: string | undefined;
  do {
    const page = await get<RunPage>('runs', { ...subject.filter, limit: String(BATCH), cursor });
    ids.push(...page.runs.map(({ id }) => id));
    cursor = page.next;
  } while (cursor);
  const newest = { runs: ids.slice(0, BATCH), cause: subject.filter.cause };
  const { errors, gone } = await post<RepairPreview>('repairs/preview', newest);
  return { runs: ids.filter((id) => !gone.includes(id)), errors };
}

export function parseOutput(text: string): unknown {
  try {
    return toPayload(parseJson(text), 'it');
  } catch (cause) {
    throw new Error(`the output cannot be read as JSON: ${(cause as Error).message}`, { cause });
  }
}

type Given = Pick<RepairRequest, 'note' | 'output' | 'pastWindow'>;

/** What two presses share if they ask for the same repair of a run. */
export function nameOf({ action, as, force }: RepairOption, subject: RepairSubject): string {
  const aim = 'run' in subject ? subject.target : 'filter' in subject ? subject.filter.cause : undefined;
  return JSON.stringify([action, as, force, aim]);
}

async function sendBatch(
  { action, as, hash, force }: RepairOption,
  subject: RepairSubject,
  { key, runs }: Press,
  given: Given,
): Promise<BulkRepairResult> {
  const request = { as, hash, force, ...given };
  if ('run' in subject) {
    const single: RepairRequest = { ...request, target: subject.target };
    const { repeated } = await post<RepairResult>(`${runPath(subject.run)}/${action}`, single, key);
    return { accepted: runs, repeated: repeated ? runs : [], refused: [] };
  }
  const filter = 'filter' in subject ? { cause: subject.filter.cause } : undefined;
  const bulk: BulkRepairRequest = { ...request, action, filter, runs };
  return post<BulkRepairResult>('repairs', bulk, key);
}

/**
 * Reports after each request, so that what was done is known even if a later one fails. A run that an unfinished press
 * may have reached is sent under the key of that press, so the server repairs it only once.
 */
export async function send(
  repair: RepairOption,
  subject: RepairSubject,
  runs: string[],
  given: Given,
  report: (result: BulkRepairResult) => void,
): Promise<BulkRepairResult> {
  const name = nameOf(repair, subject);
  const earlier = unfinished(name, runs);
  const sent = new Set(earlier.flatMap((press) => press.runs));
  const fresh = newPress(
    name,
    runs.filter((id) => !sent.has(id)),
  );
  let total = { accepted: [] as string[], repeated: [] as string[], refused: [] as BulkRepairResult['refused'] };
  for (const press of [...earlier, fresh]) {
    for (let from = 0; from < press.runs.length; from += BATCH) {
      const batch = { ...press, runs: press.runs.slice(from, from + BATCH) };
      if (press === fresh) remember({ ...press, runs: press.runs.slice(0, from + BATCH) });
      const {
        accepted,
        repeated = [],
        refused,
      } = await sendBatch(repair, subject, batch, given).catch((error: unknown) => {
        if (!(error instanceof ApiError) || error.status >= 500) throw error;
        // Of the refusals, only a conflict comes after the server has looked for an earlier press.
        if (press === fresh || error.status === 409) forget(name, batch.runs);
        throw error;
      });
      total = {
        accepted: [...total.accepted, ...accepted],
        repeated: [...total.repeated, ...repeated],
        refused: [...total.refused, ...refused],
      };
      if (!('run' in subject)) report(total);
    }
  }
  // Runs that are in doubt will be sent again with all the others, so those must keep their key too.
  if (!total.refused.some(({ inDoubt }) => inDoubt)) forget(name, runs);
  return total;
}
