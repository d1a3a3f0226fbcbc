import type { KeyUse, StepRequest, StepSuccess } from './host.ts';
import { stringifyJson } from './json-text.ts';
import { type Json, member } from './json.ts';
import { type Key, keyOf } from './keys.ts';
import { isWithin, type Place } from './place.ts';
import { FOR_EVER } from './policy.ts';
import { PositionIndex } from './position-index.ts';
import type { CoreRun } from './run.ts';
import type { RunState } from './state.ts';

// Sending a step again is safe because the provider repeats its first response to an idempotency key. This file covers
// the cases in which it would not: the key has expired, the provider never saw the step succeed, or the key now belongs
// to another call.

/**
 * What the run remembers about an idempotency key that it has sent and may send again. A refusal never renews such a
 * key.
 */
export interface Answer extends KeyUse {
  position: string;
  /** Absent if the step is not known to have succeeded, or if it ran in a child and its output is long. */
  output?: Json;
  /** When the provider forgets the key. */
  until: number;
  /** A hash of the input. The provider would reject the key with any other input. */
  digest?: string;
  /** This is no answer, but the record that a key's effect is final. It is stored under `finalMarkOf` that key. */
  isFinal?: boolean;
}

export type Answers = Record<string, Answer>;

const answerIndex = new PositionIndex<Answer>((_, { position }) => position);

export const keepAnswer = (state: RunState, seed: string, answer: Answer): void =>
  answerIndex.set((state.answers ??= {}), seed, answer);

export const finalMarkOf = (seed: string): string => `${seed}:final`;

/** Whether a final part has completed with the effect of this key in it. */
export const isFinalEffect = ({ answers }: RunState, { seed }: Key): boolean =>
  answers?.[finalMarkOf(seed)] !== undefined;

/** Whether the key is known to have had its effect. An answer with only a `sentAt` is of a key in doubt. */
export const hasSucceeded = (answer: Answer | undefined): boolean =>
  answer !== undefined && (answer.output !== undefined || answer.digest !== undefined || answer.sentAt === undefined);

/** Under this name is the `KeyUse` of a key that is not known to have succeeded. The latest one counts. */
export const seenMarkOf = (seed: string): string => `${seed}:seen`;

/** Records what the next call under the same key must know, since the key's window may have started. */
export function rememberUse(run: CoreRun, request: StepRequest, use: KeyUse): void {
  keepNoted(run, request, seenMarkOf(request.keySeed), { position: request.id, until: FOR_EVER, ...use });
}

/** Records the output of a step that the run took for failed, and whose effect stands. The step is not sent again. */
export function rememberFound(run: CoreRun, request: StepRequest, output: Json): void {
  keepNoted(run, request, request.keySeed, { position: request.id, until: 0, output });
}

/** The note is for a redrive. */
function keepNoted(run: CoreRun, { mayRepeat }: StepRequest, seed: string, answer: Answer): void {
  run.host.note({ kind: 'answer', seed, answer });
  if (mayRepeat) keepAnswer(run.state, seed, answer);
}

/** What the run knows of the earlier calls under a key. `otherwise` stands in if none of them has left a mark. */
export function useOfKey({ answers }: RunState, seed: string, otherwise: KeyUse = {}): KeyUse {
  const { sentAt, turnedAwayAt, unknownSince } = answers?.[seenMarkOf(seed)] ?? otherwise;
  return { sentAt: answers?.[seed]?.sentAt ?? sentAt, turnedAwayAt, unknownSince };
}

/** A call that was made before a redrive. */
export interface KeptCall {
  seed: string;
  /** A hash of the call's input. */
  digest?: string;
  /** The call's key has been given to a new call, or its effect was undone. */
  taken?: boolean;
  guessed?: boolean;
}

export const digestOf = (input: Json): string => keyOf(stringifyJson(input));

/**
 * The longest output, in characters of JSON, that a child passes to its parent. A child passes on all its answers,
 * since another child may be started in its place.
 */
const LONGEST_PASSED_ON = 256;

/** An operator or a reconciler gave the output. The provider would not repeat it, so it is all that stops a second effect. */
const isGiven = ({ until }: Answer) => until === 0;

function shortened(answer: Answer): Answer {
  if (isGiven(answer)) return answer;
  const { output, ...rest } = answer;
  return output !== undefined && stringifyJson(output).length <= LONGEST_PASSED_ON ? { ...rest, output } : rest;
}

export function answerOf(position: string, input: Json, { output, keptUntil, sentAt }: StepSuccess): Answer {
  if (keptUntil === undefined) return { position, until: FOR_EVER };
  return { position, output, until: keptUntil, sentAt, digest: sentAt === undefined ? undefined : digestOf(input) };
}

/**
 * Whether the step can run again without a redrive. A redrive needs no saved answers, since it reads them from the
 * history.
 */
export const mayRunAgain = (run: CoreRun, place: Place): boolean =>
  place.covered === true || run.info.parent !== undefined;

export function rememberAnswer(
  run: CoreRun,
  place: Place,
  { keySeed: seed, input }: StepRequest,
  success: StepSuccess,
) {
  delete run.state.answers?.[seenMarkOf(seed)];
  // `keptUntil` is 0 when an operator supplied the output. No recorded step outcome holds that output, so it is noted.
  const isFromOperator = success.keptUntil === 0;
  if (!isFromOperator && !(place.covered || (run.info.parent && success.keptUntil !== undefined))) return;
  if (run.state.answers?.[seed]?.output !== undefined) return;
  const answer = answerOf(place.position, input, success);
  if (isFromOperator) run.host.note({ kind: 'answer', seed, answer });
  if (mayRunAgain(run, place)) keepAnswer(run.state, seed, place.covered ? answer : shortened(answer));
  run.undoAround(place.position)?.seeds.push(seed);
}

/**
 * The saved output, if the step must not be sent again because the provider has forgotten its key or would reject this
 * input.
 */
export function outputFor(run: CoreRun, answer: Answer | undefined, input: Json): Json | undefined {
  if (!answer) return undefined;
  const isRejected = answer.digest !== undefined && answer.digest !== digestOf(input);
  return answer.until <= run.host.now() || isRejected ? answer.output : undefined;
}

export function forgetAnswers({ info, undos, state: { answers } }: CoreRun, prefix: string): void {
  for (const seed in answers) {
    const answer = answers[seed]!;
    if (!isWithin(answer.position, prefix)) continue;
    if (answer.isFinal && (info.parent ?? undos.has(answer.position))) continue;
    const hasWindow = (answer.sentAt ?? answer.turnedAwayAt ?? answer.unknownSince) !== undefined;
    if (info.parent && (hasWindow || isGiven(answer))) answers[seed] = shortened(answer);
    else delete answers[seed];
  }
}

/** The answers under the position `from`, moved to the position `to`. Undefined if there are none. */
export function movedAnswers(answers: Answers | undefined, from: string, to: string): Answers | undefined {
  const within = answerIndex.within(answers, from);
  const move = (answer: Answer) => shortened({ ...answer, position: to + answer.position.slice(from.length) });
  return within.length > 0 ? Object.fromEntries(within.map(([seed, answer]) => [seed, move(answer)])) : undefined;
}

/** The keys that a child has sent, including those whose outcome is unknown. */
export function answersForParent({ answers, incidents }: RunState): Answers | undefined {
  const all = { ...answers };
  for (const incident of incidents) {
    if (incident.kind !== 'unknown-outcome') continue;
    all[incident.request.keySeed] ??= { position: incident.request.id, until: FOR_EVER, sentAt: incident.since };
  }
  return movedAnswers(all, '', '');
}

/**
 * After a redrive, parallel calls may start in another order, and so swap positions. Each earlier key therefore goes to
 * the call that has the same input. `isGuess` is set when no input matches and the chosen key may have been another
 * call's.
 */
export function keptKey(run: CoreRun, task: string, input: Json, own: Key): { key: Key; isGuess: boolean } {
  const kept = run.state.keptCalls && member(run.state.keptCalls, task);
  if (!kept || own.shared) return { key: own, isGuess: false };
  const digest = digestOf(input);
  const holding = (seed: string) => kept.find((call) => call.seed === seed);
  const here = holding(own.seed);
  const free = kept.filter(({ taken }) => !taken);
  const alike = free.filter((call) => call.digest === digest);
  const chosen = alike.find((call) => call === here) ?? alike[0] ?? (here?.taken ? free[0] : here);
  if (chosen) {
    const isGuess = alike.length === 0 && (free.length > 1 || kept.some(({ guessed }) => guessed));
    Object.assign(chosen, { taken: true, guessed: isGuess });
    return { key: { seed: chosen.seed }, isGuess };
  }
  let { seed } = own;
  while (holding(seed)) seed += '+';
  return { key: { seed }, isGuess: false };
}
