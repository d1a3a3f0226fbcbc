import { stringifyJson } from '../../../core/json-text.ts';
import { isBuiltInCall } from '../../../core/keys.ts';
import { isWithin } from '../../../core/place.ts';
import { type Happening, lastAnswerIn, type Of, type Played } from '../play/trace.ts';
import { type Candidate, isFile, nameOf } from './candidate.ts';
import { type Effect, effectsIn, failedAround, settles } from './effects.ts';
import type { UndoRun } from './undos.ts';

// A loop may call a step many times, and rightly. So a call counts as a repeat only if it leaves the run with more
// effects of that step than any schedule has in which nothing fails.

const isFailure = (one: Happening) =>
  one.kind === 'outcome'
    ? 'error' in one.outcome && !one.request.undoing
    : one.kind === 'child-ended' && one.ending.status !== 'completed';

const inputOf = ({ attempt }: Effect) => stringifyJson(attempt.request.input);

/** What is called, for which of the inputs. Two requests of a built-in kind are alike only if they are made alike. */
function calleeOf(effect: Effect, played: Played): string {
  const { step } = effect.attempt.request;
  return [played.case.name, step, isBuiltInCall(step) ? inputOf(effect) : ''].join('\n');
}

/** For each run and each thing that it calls, the effects under different keys. Those past a `commit` count too. */
function groupsIn(played: Played, isCounted: (effect: Effect) => boolean = () => true): Effect[][] {
  const { trace, runs } = played;
  const keys = new Set(trace.flatMap((one) => (one.kind === 'outcome' && one.isEffect ? one.request.keySeed : [])));
  const isEffect = ({ request, outline }: Of<'attempt'>) =>
    keys.has(request.keySeed) && !request.undoing && !outline.excused.has(request.task);
  const groups = new Map<string, Effect[]>();
  for (const effect of effectsIn(trace, isEffect).filter(isCounted)) {
    const { run, request } = effect.attempt;
    const name = `${runs.indexOf(run)}\n${calleeOf(effect, played)}`;
    const group = groups.get(name) ?? [];
    if (!keys.delete(request.keySeed)) continue;
    group.push(effect);
    groups.set(name, group);
  }
  return [...groups.values()];
}

/** How many effects each step has had, if no step has failed in this schedule. */
export function usualEffectsIn(played: Played): { attempt: Of<'attempt'>; callee: string; count: number }[] {
  if (played.trace.some(isFailure)) return [];
  return groupsIn(played).map((group) => ({
    attempt: group[0]!.attempt,
    callee: calleeOf(group[0]!, played),
    count: group.length,
  }));
}

/** Whether the second call follows the first one's failure, or sends the same input after some other failure. */
function repeats(first: Effect, second: Effect, allFailures: [number, Happening][]): boolean {
  const { run, request } = first.attempt;
  const failures = allFailures.filter(([at, one]) => one.run === run && first.at < at && at < second.at);
  const hasFailed = failures.some(([, one]) => one.kind === 'outcome' && one.request.keySeed === request.keySeed);
  return hasFailed || (failures.length > 0 && inputOf(first) === inputOf(second));
}

/** An effect that its reconciler could not find is a wrong answer, or is left to an operator. */
function isUnfound({ attempt: { run, request } }: Effect, trace: Happening[]): boolean {
  const answers = trace.filter((one) => one.run === run).map(lastAnswerIn);
  const answer = answers.findLast((note) => note?.position === request.id);
  return answer !== undefined && answer.status !== 'happened';
}

/** Finds a step that a handler has called again under a new key, while the effect of the first call stands. */
export function judgeSecondCalls(played: Played, undos: UndoRun[]): Candidate[] {
  const { end, trace } = played;
  if ((end !== 'ended' && end !== 'held') || !trace.some(isFailure)) return [];
  const failures = [...trace.entries()].filter(([, one]) => isFailure(one));
  const stands = ({ attempt: { run }, at, position }: Effect) =>
    !run.state.failing &&
    !failedAround(run) &&
    !undos.some((undo) => undo.at > at && isWithin(position, undo.position) && settles(undo));

  return groupsIn(played, stands).flatMap((group): Candidate[] => {
    const isRepeat = (second: Effect, index: number) =>
      group.slice(0, index).some((first) => repeats(first, second, failures) && !isUnfound(first, trace));
    const second = group.find(isRepeat);
    if (!second) return [];
    const { outline, request } = second.attempt;
    const callee = calleeOf(second, played);
    const undoFirst = isFile(outline)
      ? 'give the first call an undo with `after: attempt`, inside the `try`'
      : "make the first call in `run.scope`, with `undo: { step, after: 'attempt' }`, and catch around that";
    return [
      {
        rule: 'effect-repeated',
        outline,
        task: request.task,
        message: `${nameOf(request.task)} is called again under a new key after an error, and has its effect twice`,
        fix: `Use the call's \`retry\`, which keeps the key. Or have the first effect undone before the second: ${undoFirst}.`,
        isConfirmed: ({ usualEffects }) => group.length > (usualEffects.get(outline, callee) ?? 1),
      },
    ];
  });
}
