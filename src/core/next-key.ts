import { hasSucceeded, isFinalEffect, seenMarkOf } from './answers.ts';
import { closeKey, joinKey } from './business-key.ts';
import type { JsonObject } from './json.ts';
import { refusalsIn, refusalSuffix, withKey, withoutRefusals } from './keys.ts';
import type { Place } from './place.ts';
import { type Problem, standardProblem } from './problem.ts';
import type { CoreRun } from './run.ts';
import type { UndoPlan } from './state.ts';
import type { PendingCall, StepCall } from './step-call.ts';

// A call moves to a new idempotency key when its key's window passes with no effect, or when another run has undone
// the effect of its business key. A provider may count the window from a request that had no effect, so it could forget
// the old key between any two further attempts.

const HAS_SUCCEEDED = standardProblem(
  'runtime',
  'the provider did not find it, but the step has succeeded under this key before',
  { retryable: false },
);

const IS_SHARED = standardProblem(
  'runtime',
  'the provider did not find it, but another run has succeeded under its business key, or is still in doubt',
);

/** Gives up the key of a step that had no effect by the end of the window. Resolves with the reason if that is unsafe. */
export async function abandonKey(run: CoreRun, { request, key, answer }: PendingCall): Promise<Problem | undefined> {
  if (hasSucceeded(answer) || isFinalEffect(run.state, key)) return HAS_SUCCEEDED;
  if (key.shared && !(key.shared.user && (await closeKey(run, request.id, key.shared)))) return IS_SHARED;
  return undefined;
}

function nextOwnSeed(run: CoreRun, position: string, seed: string): string {
  run.undos.skipKeys(position, refusalsIn(seed) + 1);
  return withoutRefusals(seed) + refusalSuffix(run.state.epochs, position);
}

function planWithKey(plan: UndoPlan | undefined, oldSeed: string, newSeed: string): UndoPlan | undefined {
  if (!plan || !('variables' in plan.work)) return plan;
  return { ...plan, work: { ...plan.work, variables: withKey(plan.work.variables, oldSeed, newSeed) as JsonObject } };
}

/** The same call under its next key. The old key must have no effect that stands. */
export async function underNextKey(run: CoreRun, place: Place, { call, request, key }: PendingCall): Promise<StepCall> {
  const { seed, shared } = key;
  place.scope.throwIfCancelled();
  const next = shared ? await joinKey(run, place, shared.name) : { seed: nextOwnSeed(run, place.position, seed) };
  place.scope.throwIfCancelled();
  for (const name of [seed, seenMarkOf(seed)]) delete run.state.answers?.[name];
  // The key is changed in place, since the enclosing tasks hold the same object.
  Object.assign(key, next);
  // A TypeScript call cannot quote its key. It sends what today's code gave, which its undo's `with` will agree with.
  const input = call.isFromCode ? call.input : withKey(request.input, seed, next.seed);
  return { ...call, key, input, undo: planWithKey(call.undo, seed, next.seed), hasNewKey: true };
}
