import type { StepRequest } from './host.ts';
import { isObject, type Json, sameJson } from './json.ts';
import { type Key, keyOf } from './keys.ts';
import type { StepUndo, UndoPlan } from './state.ts';
import type { PendingCall } from './step-call.ts';

// Replay uses the recorded values of a call. After a deploy the code may compute other values, which were never sent.

/** What the history says of a call. */
export interface Sent {
  input: Json;
  keySeed?: string;
  undo?: UndoPlan;
}

/** Overwrites a replayed request with the recorded values. Returns whether the code computed a different input. */
export function restoreSent(request: StepRequest, { input, keySeed, undo }: Sent): boolean {
  const hasChanged = !sameJson(request.input, input);
  if (hasChanged) request.input = input;
  if (keySeed !== undefined) request.keySeed = keySeed;
  if (undo) request.undo = undo;
  return hasChanged;
}

/** A recorded undo. If `input` is absent, the history says only that it differed from what the code computes. */
export type RecordedUndo = Pick<StepUndo, 'step' | 'input' | 'isUnsure'>;

/**
 * Restores the recorded undo input, unless a deploy has given the call another undo step, which would not understand
 * it.
 */
export function restoreUndo(work: StepUndo, { step, input, isUnsure }: RecordedUndo): void {
  if (step !== work.step) return;
  if (input !== undefined) work.input = input;
  work.isUnsure = isUnsure;
}

function* leavesOf(value: Json | undefined): Generator<Json> {
  if (Array.isArray(value) || isObject(value)) for (const item of Object.values(value)) yield* leavesOf(item);
  else if (value !== undefined) yield value;
}

/**
 * Whether an undo's input can be trusted when the code that computed it would have sent `unsent`, not the recorded
 * input. A `with` may read the workflow's variables, so a value that is in neither the recorded input, output nor key
 * could be a new price, say.
 */
function matchesRecordedCall(work: StepUndo, facts: { input: Json; output: Json; key: Key }, unsent: Json): boolean {
  const known = new Set(leavesOf([facts.input, facts.output, keyOf(facts.key.seed)]));
  const changed = new Set(leavesOf(unsent));
  const isConstant = (leaf: Json) =>
    leaf === null || typeof leaf === 'boolean' || (typeof leaf === 'string' && !/\d/.test(leaf) && !changed.has(leaf));
  return [...leavesOf(work.input)].every((leaf) => known.has(leaf) || isConstant(leaf));
}

/** Runs the `with` of a call's undo on the recorded input. */
export function computeUndo({ call, request: { input }, key }: PendingCall, output: Json): StepUndo {
  const work = call.undoFor!(input, output, key);
  const unsent = call.input as Json;
  const hasChanged = input !== unsent && !sameJson(input, unsent);
  if (hasChanged && !matchesRecordedCall(work, { input, output, key }, unsent)) work.isUnsure = true;
  return work;
}

/**
 * A built-in call's input as it was first sent, but with the current credentials, which may have been renewed since.
 */
export function withCredentialsOf(fresh: Json, first: Json): Json {
  if (!isObject(fresh) || !isObject(first)) return first;
  const input = { ...first };
  for (const name of ['headers', 'authentication']) if (fresh[name] !== undefined) input[name] = fresh[name];
  const authentication = isObject(fresh.endpoint) ? fresh.endpoint.authentication : undefined;
  if (authentication !== undefined && isObject(first.endpoint)) input.endpoint = { ...first.endpoint, authentication };
  return input;
}
