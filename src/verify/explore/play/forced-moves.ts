import { type ChildRequest, DETACHED_ENDING, type Lookup } from '../../../core/host.ts';
import type { Json } from '../../../core/json.ts';
import type { KeyChange } from '../../../core/key-users.ts';
import type { Ending } from '../../../core/state.ts';
import type { Operation } from '../../../hosts/replay/operations.ts';
import { checkInput } from '../../../hosts/shared/input-check.ts';
import { turnName } from './choices.ts';
import { REFUSAL } from './faults.ts';
import type { PlayContext } from './moves.ts';
import { SimulatedRun } from './simulated-run.ts';
import { answerSubscription } from './subscriptions.ts';
import type { World } from './world.ts';

async function changeKey(world: World, run: SimulatedRun, id: string, change: KeyChange): Promise<void> {
  await world.side?.awaitTurn(`key ${change.action}`, change.name);
  const answer = world.shared.businessKeys.change(change);
  world.hear(answer);
  await run.tell({ t: 'answer', id, answer });
}

function answerTo(lookup: Exclude<Lookup, { kind: 'key' }>, { subject, segments }: World): Json {
  // Only an operator's repair asks this, and the explorer plays none.
  if (lookup.kind === 'undo') return null;
  if (lookup.kind === 'final') return null;
  if (lookup.kind === 'segment') return segments[lookup.reference as number] as unknown as Json;
  const files = Array.from(subject.outlines.values(), ({ workflow }) => workflow.pinned);
  return files.find((pinned) => pinned?.hash === lookup.hash)!.definition.settings.pinned;
}

/** A child that is not among the workflows given completes with a guess, or faults. */
function simulateUnknownChild(world: World, run: SimulatedRun, { id, workflow }: ChildRequest): Promise<void> {
  const faults = world.choices.choose([{ name: turnName('refused', workflow), cost: 'fault', value: true }]);
  const ending: Ending = faults
    ? { status: 'faulted', error: REFUSAL }
    : { status: 'completed', output: world.subject.catalogue.guessed(run.outline, world.case, false) };
  world.isMadeUp = true;
  run.record({ kind: 'child-ended', workflow, ending, isUnknown: true });
  return run.tell({ t: 'child-ended', id, ending });
}

async function startChild(
  world: World,
  run: SimulatedRun,
  operation: Extract<Operation, { kind: 'child' }>,
): Promise<void> {
  const { id, workflow, runId, input, keys } = operation.request;
  const { outlines } = world.subject;
  const outline = outlines.get(workflow);
  if (!outline) return simulateUnknownChild(world, run, operation.request);
  const definition = outline.workflow.pinned?.hash;
  const parent = { id: run.info.id, operation: id };
  const checked = await checkInput(outline.workflow, input);
  // A guess that does not fit says nothing about the workflow, and must not keep the child from being explored.
  if (world.isMadeUp) checked.refusal = undefined;
  const info = { id: runId, workflow, ...checked, startedAt: world.now, definition, parent, ...keys };
  const child = new SimulatedRun(world, outline, info, run.prefix + id, { run, operation });
  world.runs.push(child);
  return child.begin();
}

/** Makes one move of the run that leaves the schedule nothing to choose, if there is such a move. */
export function makeForcedMove(simulation: PlayContext, run: SimulatedRun): Promise<void> | undefined {
  const { world, attempts } = simulation;
  const { execution, parent, told, ending } = run;
  if (execution.stop?.kind === 'restart') return run.begin(execution.stop.state);
  if (ending) {
    if (!parent || told.ending) return undefined;
    told.ending = true;
    parent.run.record({ kind: 'child-ended', workflow: run.info.workflow, ending });
    return parent.run.tell({ t: 'child-ended', id: parent.operation.request.id, ending });
  }
  const answer = world.shared.locks.takeAnswer(run.info.id);
  if (answer) {
    world.hear(answer);
    run.record({ kind: 'lock', key: run.lockKey, status: answer.status });
    return run.tell({ t: 'message', message: answer });
  }
  if (parent?.operation.scope.cancelled && !told.cancel) {
    told.cancel = true;
    return run.tell({ t: 'message', message: { kind: 'cancel' } });
  }
  for (const [id, operation] of execution.operations.entries()) {
    if (operation.kind === 'question') {
      const { lookup } = operation;
      if (lookup.kind === 'key') return changeKey(world, run, id, lookup.change);
      return run.tell({ t: 'answer', id, answer: answerTo(lookup, world) });
    }
    if (operation.kind === 'child' && operation.request.detached)
      return run.tell({ t: 'child-ended', id, ending: DETACHED_ENDING });
    if (operation.kind === 'child' && !world.runs.some((other) => other.parent?.operation === operation))
      return startChild(world, run, operation);
    const answering = operation.kind === 'step' && answerSubscription(simulation, run, operation);
    if (answering) return answering;
    if (operation.kind === 'step' && attempts.awaitsCancel(operation)) return attempts.advance(run, operation);
  }
  return undefined;
}
