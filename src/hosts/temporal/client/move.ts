import { EngineError } from '../../../core/engine-error.ts';
import type { Pinned } from '../../../dsl/definition.ts';
import { definitionOf } from '../../../dsl/program.ts';
import type { LoadedWorkflow } from '../../backend.ts';
import type { HostContext } from '../context.ts';
import { valuesOf } from '../wire/payloads.ts';
import { MOVE, type Move, ours } from '../wire/protocol.ts';
import type { DescribedRun } from './describe.ts';
import type { ExecutionId } from './server.ts';
import { resumeStateOf } from './start-event.ts';

async function firstPinned({ server, blobs }: HostContext, found: DescribedRun) {
  const { program, info } = await resumeStateOf(server, blobs, found);
  if (typeof program !== 'object') return undefined;
  const hash = info!.definition!;
  return { hash, pinned: program, isMovable: definitionOf(hash, program).settings.blocksOnBug };
}

/** The workflow file that a run is pinned to, after any move. Undefined for a TypeScript workflow. */
export async function pinnedTo(
  host: HostContext,
  found: DescribedRun,
): Promise<{ hash: string; pinned: Pinned } | undefined> {
  const { server } = host;
  const first = await firstPinned(host, found);
  const execution = found.main?.workflowExecutionInfo!.execution as ExecutionId | undefined;
  const events = first?.isMovable && execution ? await server.allEvents(execution) : [];
  const last = events.findLast((event) => event.workflowExecutionSignaledEventAttributes?.signalName === MOVE);
  await server.decode(last);
  const move = ours<Move>(valuesOf(last?.workflowExecutionSignaledEventAttributes!.input)[0]);
  return move ? { hash: move.hash, pinned: move.program } : first && { hash: first.hash, pinned: first.pinned };
}

/** `check` gives the reason for which the run would still be blocked after the move. */
export async function move(
  host: HostContext,
  found: DescribedRun,
  { pinned, file, note, receipt }: LoadedWorkflow & Pick<Move, 'note' | 'receipt'>,
  check: (move: Move) => Promise<string | undefined>,
): Promise<void> {
  const { id, bug } = found;
  const refuse = (reason: string) =>
    new EngineError('conflict', `the run ${JSON.stringify(id)} cannot go on with ${file}: ${reason}`);
  if (!bug || bug.step || !(await firstPinned(host, found))?.isMovable)
    throw refuse('on Temporal, only a run that `onBug: block` has blocked can be moved');
  const move = { unwind: 1, hash: pinned!.hash, program: pinned!.definition.settings.pinned, note, receipt };
  const problem = await check(move);
  if (problem !== undefined) throw refuse(problem);
  await host.server.call(({ workflow }) => workflow.getHandle(id).signal(MOVE, move));
}
