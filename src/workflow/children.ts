import { callChild } from '../core/child.ts';
import { stringifyJson } from '../core/json-text.ts';
import type { Json } from '../core/json.ts';
import { checkShape } from '../core/option-shape.ts';
import { toPayload } from '../core/payload.ts';
import type { Place } from '../core/place.ts';
import { isRunId, RUN_ID_RULE } from '../core/run-id.ts';
import { CHILD, START } from './options.ts';
import type { Region } from './region.ts';
import { fromWorkflow } from './values.ts';

export interface ChildOptions {
  id?: string;
  commit?: boolean;
}

/** Performs `run.child`, or with `detached`, `run.start`. */
export function startChild(
  region: Region,
  workflow: string,
  input: unknown,
  options: ChildOptions,
  detached?: true,
): Promise<Json> {
  const { run } = region;
  const id = options?.id;
  // After a redrive parallel calls may start in another order, and each must still find the child that it started.
  return region.start(typeof id === 'string' ? `${workflow}=${id}` : workflow, async (place) => {
    checkShape(options, detached ? START : CHILD, 'options');
    // An id that turns out to be undefined must not quietly become a new run.
    if ('id' in options && !isRunId(id))
      throw new TypeError(`${workflow}: ${RUN_ID_RULE}, not ${String(stringifyJson(id)).slice(0, 40)}`);
    run.host.note({ kind: 'task', name: workflow, task: workflow });
    const payload = fromWorkflow(input, `the input of ${workflow}`, run.host);
    const perform = (inner: Place) => callChild(run, inner, { task: workflow, workflow, input: payload, id, detached });
    return toPayload(await (options.commit ? run.commit(place, workflow, perform) : perform(place)), 'the output');
  });
}
