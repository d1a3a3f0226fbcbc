import { EngineError } from '../core/engine-error.ts';
import { stringifyJson } from '../core/json-text.ts';
import { copyJson, type Json } from '../core/json.ts';
import { isBusinessId } from '../core/keys.ts';
import { takeLock } from '../core/lock.ts';
import { cancellation } from '../core/problem.ts';
import type { CoreRun, WorkflowHandlers } from '../core/run.ts';
import type { Scope } from '../core/scope.ts';
import type { WorkflowOptions } from './define.ts';

type Update = Parameters<WorkflowHandlers['update']>;

function keyFor(lock: NonNullable<WorkflowOptions['lock']>, input: Json): string {
  const key: unknown = lock(copyJson(input));
  // A missing id would put every run in one queue.
  if (isBusinessId(key)) return String(key);
  const given = key instanceof Promise ? 'a promise' : String(stringifyJson(key)).slice(0, 40);
  throw new TypeError(`the workflow's lock must give a number or text that is not empty, but gave ${given}`);
}

async function holdUpdates(run: CoreRun, waiting: Promise<void>): Promise<Update[]> {
  const updates: Update[] = [];
  run.handlers = {
    query() {
      throw new EngineError('conflict', 'the run answers no queries before it has its lock');
    },
    update: (...update) => void updates.push(update),
  };
  try {
    await waiting;
    return updates;
  } catch (error) {
    for (const [id] of updates)
      run.host.note({ kind: 'reply', id, error: cancellation('the run ended before it had its lock') });
    throw error;
  }
}

/** Waits for a new run's lock, if it has one. Resolves with the updates that came meanwhile. */
export function lockForCode(run: CoreRun, scope: Scope, { lock }: WorkflowOptions): Promise<Update[]> | undefined {
  const waiting = takeLock(run, scope, lock && (() => keyFor(lock, run.info.input)));
  return waiting && holdUpdates(run, waiting);
}
