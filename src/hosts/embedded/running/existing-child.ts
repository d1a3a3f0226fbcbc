import type { ChildRequest } from '../../../core/host.ts';
import { foreignDeadlock, foreignWaitOf } from '../../../core/lock.ts';
import { asForeign, claimOn } from '../../../core/run-id.ts';
import type { Ending } from '../../../core/state.ts';
import { isFinished } from '../../../core/status.ts';
import type { StoredRun } from '../../../store/rows.ts';
import type { StillRunning } from '../drivers/child.ts';
import { readEnding, readInfo } from './reading.ts';
import type { Runtime } from './runtime.ts';

/** Another caller's run is looked at again after a share of its age, within these bounds. */
const LOOK_AGAIN = { share: 0.1, soonest: 50, latest: 60_000 };

/** What a parent gets from the run that already has its child's id. Nothing, if that run will report its own end. */
export async function meetExisting(
  { store, records, time }: Runtime,
  row: StoredRun,
  parentId: string,
  request: ChildRequest,
  adopt: () => Promise<unknown>,
): Promise<Ending | StillRunning | undefined> {
  const claim = request.isNamed ? claimOn(await readInfo(records, row), parentId, request) : 'own';
  if (typeof claim === 'object') return claim;
  if (!isFinished(row.status)) await adopt();
  const ending = await readEnding(records, row);
  if (claim === 'own') return ending;
  if (ending) return asForeign(ending);
  const deadlock = foreignDeadlock(foreignWaitOf(parentId, request), await store.awaitedHolder(row.id));
  if (deadlock) return deadlock;
  const { share, soonest, latest } = LOOK_AGAIN;
  return { lookAgainIn: Math.min(Math.max(Math.ceil((time.now() - row.startedAt) * share), soonest), latest) };
}
