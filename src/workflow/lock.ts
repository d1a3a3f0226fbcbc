import { stringifyJson } from '../core/json-text.ts';
import { copyJson, type Json } from '../core/json.ts';
import { isBusinessId } from '../core/keys.ts';
import { takeLock } from '../core/lock.ts';
import type { CoreRun } from '../core/run.ts';
import type { Scope } from '../core/scope.ts';
import type { WorkflowOptions } from './define.ts';

function keyFor(lock: NonNullable<WorkflowOptions['lock']>, input: Json): string {
  const key: unknown = lock(copyJson(input));
  // A missing id would put every run in one queue.
  if (isBusinessId(key)) return String(key);
  // Its rejection must not end the process.
  if (key instanceof Promise) key.catch(() => {});
  const given = key instanceof Promise ? 'a promise' : String(stringifyJson(key)).slice(0, 40);
  throw new TypeError(`the workflow's lock must give a number or text that is not empty, but gave ${given}`);
}

/** The key that a run with this input will ask for. A mistake gives none here, and blocks the run when it begins. */
export function lockKeyAhead(options: WorkflowOptions | undefined, input: Json): string | undefined {
  try {
    return options?.lock && keyFor(options.lock, input);
  } catch {
    return undefined;
  }
}

/** Waits for a new run's lock. It gives no promise if there is none to wait for. */
export function lockForCode(run: CoreRun, scope: Scope, { lock }: WorkflowOptions): Promise<void> | undefined {
  const isNew = run.state.program === undefined;
  return isNew ? takeLock(run, scope, lock && (() => keyFor(lock, run.info.input))) : undefined;
}
