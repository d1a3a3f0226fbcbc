import { digestOf, mayComeBack, movedAnswers } from './answers.ts';
import { isUndoable } from './business-key.ts';
import { toRunPayload } from './exact-data.ts';
import { Cancelled, Failure } from './failure.ts';
import type { ChildRequest } from './host.ts';
import type { Json } from './json.ts';
import { type Epochs, keyOf } from './keys.ts';
import type { Place } from './place.ts';
import { FOR_EVER } from './policy.ts';
import { cancellation } from './problem.ts';
import { recordable } from './recordable.ts';
import type { Run } from './run.ts';
import { Scope } from './scope.ts';
import type { Ending, RunInfo, RunState } from './state.ts';
import { startUnwinding, unwind } from './unwind.ts';

// A child's steps have keys as if they stood in its parent: when a retry or a redrive starts another child at the same
// position, only what was undone gets new ones.

export interface ChildCall {
  task: string;
  workflow: string;
  input: unknown;
  wanted?: RunInfo['wanted'];
  /** It is only started, and has nothing to do with this run from then on. */
  detached?: boolean;
}

/** Its epoch counts the child runs that were started at `position` and cannot be used again. */
export const childRunPosition = (position: string): string => `${position}/:run`;

function epochsBelow(epochs: Epochs | undefined, position: string): Epochs {
  const below = Object.entries(epochs ?? {}).filter(([inner]) => inner.startsWith(`${position}/`));
  return Object.fromEntries(below.map(([inner, epoch]) => [inner.slice(position.length), epoch]));
}

/** What an operator may yet undo counts as undone, since the parent will not hear of it. */
export function epochsForParent({ epochs, incidents }: RunState): Epochs {
  const passed = epochsBelow(epochs, '');
  for (const incident of incidents) {
    if (incident.kind !== 'unknown-outcome' || !incident.undo) continue;
    passed[incident.request.id] = (passed[incident.request.id] ?? 0) + 1;
  }
  return passed;
}

/** Takes over the keys and the undos that the child at `position` has left. */
export function adoptChildState(run: Run, position: string, ending: Ending): void {
  for (const [inner, epoch] of Object.entries(ending.epochs ?? {})) run.undos.advanceKeys(position + inner, epoch);
  for (const [inner, shared] of Object.entries(ending.innerKeys ?? {}))
    (run.state.innerKeys ??= {})[position + inner] = shared;
  if (ending.status !== 'completed') return;
  for (const { position: inner, task, input, output, key, ...plan } of ending.undos ?? []) {
    const undo = run.undos.prepare(plan, position + inner, task, input, key);
    run.undos.confirm({ ...undo, child: position }, output);
  }
}

/** Cancels the children that a forced cancel found running, and waits for them. One may complete all the same. */
export async function endInheritedChildren(run: Run, children: ChildRequest[]): Promise<void> {
  const scope = new Scope();
  scope.cancel();
  await Promise.all(
    children.map(async (request) =>
      adoptChildState(run, request.id, await run.host.child({ ...request, isInherited: true }, scope)),
    ),
  );
  run.state.children = undefined;
}

const OTHER_INPUT = cancellation('the child is being run again, with another input');

/** Runs another workflow and waits for it. One that completes hands over its undos; any other has undone itself. */
export async function callChild(run: Run, place: Place, call: ChildCall): Promise<Json> {
  const { task, workflow, input, wanted, detached } = call;
  const { position, scope } = place;
  scope.throwIfCancelled();
  const payload = toRunPayload(run.host, input, `the input of ${workflow}`);
  const digest = digestOf(payload);
  const runId = () => `${workflow}-${keyOf(run.info.id + run.keyAt(childRunPosition(position)).seed)}`;
  // A retry or a redrive gets the result of a child that has completed, unless that was for another input.
  const earlier = run.state.answers?.[runId()];
  if (earlier && earlier.digest !== digest && run.changed('child-for-other-input')) {
    await unwind(run, place, startUnwinding(place.firstMark ?? run.undos.mark, OTHER_INPUT));
    run.undos.rekey(childRunPosition(position), OTHER_INPUT);
    scope.throwIfCancelled();
  }
  const { epochs, answers } = run.state;
  const request = {
    id: position,
    task,
    workflow,
    runId: runId(),
    input: payload,
    keys: {
      nonce: keyOf(run.keyAt(position).seed),
      epochs: epochsBelow(epochs, position),
      answers: movedAnswers(answers, position, ''),
      undoable: detached ? undefined : isUndoable(run, place),
      wanted,
    },
    detached,
    committing: place.committing,
  };
  run.busyTasks = 0;
  const ending = await run.host.child(request, scope);
  adoptChildState(run, position, ending);
  if (ending.answers && mayComeBack(run, place))
    Object.assign((run.state.answers ??= {}), movedAnswers(ending.answers, '', position));
  if (ending.status === 'completed') {
    const answer = { position, until: FOR_EVER, digest };
    if (!detached) run.host.note({ kind: 'answer', seed: request.runId, answer });
    if (!detached && place.covered) (run.state.answers ??= {})[request.runId] = answer;
    return ending.output;
  }
  const error = { ...ending.error, instance: task };
  // The child has undone itself, so a second try must be a new run.
  run.undos.rekey(childRunPosition(position), error);
  throw scope.cancelled ? new Cancelled() : Failure.from(recordable(error));
}
