import { type Json, member } from './json.ts';
import { type Key, keyOf } from './keys.ts';
import { isWithin, type Place } from './place.ts';
import type { Run } from './run.ts';

// Sending a step again is safe because its provider answers the key as it did before. This covers the cases in which it
// would not: it has forgotten the key, it never saw it succeed, or the key has gone to another call.

/** A success that the provider will repeat only `until` then. */
export interface Answer {
  position: string;
  output: Json;
  until: number;
}

/** A call that was made before a redrive. */
export interface KeptCall {
  seed: string;
  /** Of its input. */
  digest?: string;
  /** Its key is in use again, or was undone. */
  taken?: boolean;
  guessed?: boolean;
}

export const digestOf = (input: Json): string => keyOf(JSON.stringify(input));

export function rememberAnswer(run: Run, place: Place, { seed }: Key, output: Json, until: number): void {
  if (run.state.answers?.[seed]) return;
  const answer = { position: place.position, output, until };
  run.host.note({ kind: 'answer', seed, answer });
  // Anywhere else, only a redrive can come back to the step, and that reads the note.
  if (place.covered) (run.state.answers ??= {})[seed] = answer;
}

/** The recorded success of a step that must not be sent again. */
export function answerFor(run: Run, { seed }: Key): Answer | undefined {
  const answer = run.state.answers?.[seed];
  return answer && answer.until <= run.host.now() ? answer : undefined;
}

export function forgetAnswers({ state: { answers } }: Run, prefix: string): void {
  for (const seed in answers) if (isWithin(answers[seed]!.position, prefix)) delete answers[seed];
}

/**
 * After a redrive, calls may come in another order than before, and so at each other's positions. A key goes to the call
 * with the input that it had. `isGuess` is set if it is a key that may have been another call's.
 */
export function keptKey(run: Run, task: string, input: Json, own: Key): { key: Key; isGuess: boolean } {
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
