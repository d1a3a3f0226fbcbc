import { Cancelled, Failure } from './failure.ts';
import type { Json } from './json.ts';
import { keyOf } from './keys.ts';
import { toPayload } from './payload.ts';
import type { Place } from './place.ts';
import type { Run } from './run.ts';

export interface ChildCall {
  task: string;
  workflow: string;
  input: unknown;
}

/** Runs another workflow and waits for it. One that completes hands over its undos; any other has undone itself. */
export async function callChild(run: Run, place: Place, { task, workflow, input }: ChildCall): Promise<Json> {
  const { position, scope } = place;
  scope.throwIfCancelled();
  const runId = `${workflow}-${keyOf(run.keyAt(position).seed)}`;
  const request = { id: position, workflow, runId, input: toPayload(input, `the input of ${workflow}`) };
  const ending = await run.host.child(request, scope);
  if (ending.status === 'completed') {
    for (const { position: inner, task, input, output, key, ...plan } of ending.undos ?? []) {
      const undo = run.undos.prepare(plan, position + inner, task, input, key);
      run.undos.confirm({ ...undo, child: position }, output);
    }
    return ending.output;
  }
  const error = { ...ending.error, instance: task };
  // The child has undone itself, so a second try must be a new run.
  run.undos.rekey(position, error);
  throw scope.cancelled ? new Cancelled() : Failure.from(error);
}
