import { Engine } from '../engine/engine.ts';
import { causeId } from '../hosts/causes.ts';
import type { RunView } from '../hosts/run-view.ts';
import type { RepairAction, RepairRequest } from './api.ts';
import type { Service } from './context.ts';
import { RequestError } from './problems.ts';

/** Definitions are loaded only from disk, so a run moves to the server's version of its file. */
async function move({ engine, catalog }: Service, id: string, { hash, note }: RepairRequest): Promise<void> {
  const { workflow } = await Engine.inside(engine).backend().summary(id);
  const { file, pinned } = catalog.get(workflow);
  if (hash !== undefined && hash !== pinned?.hash)
    throw new RequestError(
      'conflict',
      `the server has another version of ${workflow}: put the corrected file in its folder`,
    );
  return engine.run(id).move(file!, { note });
}

export function repair(service: Service, id: string, action: RepairAction, request: RepairRequest): Promise<void> {
  const { note, force, target, newKey, pastWindow, as, output } = request;
  const run = service.engine.run(id);
  if (action === 'move') return move(service, id, request);
  if (action === 'cancel') return run.cancel({ note, force });
  if (action === 'retry') return run.retry({ note, target, newKey, pastWindow });
  if (action === 'resolve') return run.resolve({ note, target, as, output });
  return action === 'redrive' ? run.redrive({ note, newKey }) : run[action]({ note });
}

/** The ids of the run's incidents and pending steps that have this cause. For a bug, the one target is undefined. */
function targetsOf({ bug, incidents, pending }: RunView, cause: string): (string | undefined)[] {
  if (bug && causeId('bug', bug.error.instance ?? '', bug.error.type) === cause) return [undefined];
  return [
    ...incidents.filter(({ kind, task, error }) => causeId(kind, task, error.type) === cause),
    ...pending.filter(
      ({ task, lastError }) =>
        lastError && (['retrying', 'repairing'] as const).some((kind) => causeId(kind, task, lastError.type) === cause),
    ),
  ].map(({ id }) => id);
}

/** Repairs only the cause that the operator was shown, not whatever has gone wrong with the run since. */
export async function repairCause(
  service: Service,
  id: string,
  action: RepairAction,
  request: RepairRequest,
  cause: string,
): Promise<void> {
  const targets = targetsOf(await service.engine.run(id).show({ detail: 'state' }), cause);
  if (targets.length === 0)
    throw new RequestError('conflict', `the run ${JSON.stringify(id)} no longer has this cause`);
  if (action !== 'retry' && action !== 'resolve') return repair(service, id, action, request);
  if (action === 'resolve' && targets[0] === undefined)
    throw new RequestError(
      'conflict',
      `the run ${JSON.stringify(id)} waits for corrected code, which cannot be resolved`,
    );
  for (const target of targets) await repair(service, id, action, { ...request, target });
}
