import { judgeMistakes } from './judge/mistakes.ts';
import type { Played } from './play/trace.ts';
import { play } from './play/play.ts';
import type { Subject } from './read/subject.ts';

/** How far back from a mistake the result that caused it is looked for. */
const NEAREST_STEPS = 5;

const isInconclusive = (played: Played) => judgeMistakes(played).some(({ rule }) => rule === 'gap');
const getsFurther = (one: Played, other: Played) => !isInconclusive(one) || one.trace.length > other.trace.length;

/**
 * A result is guessed to be an object. Where the usual schedule fails on that and gets further with a list of such
 * objects, the step gives a list from then on.
 */
async function findLists(subject: Subject, usual: Played): Promise<Played> {
  const { catalogue } = subject;
  const tried = new Set<string>();
  let best = usual;
  while (isInconclusive(best)) {
    const sampled = best.trace.flatMap((one) => (one.kind === 'attempt' && one.served?.by !== 'code' ? [one] : []));
    const keys = new Set(sampled.reverse().map(({ outline, request }) => catalogue.keyOf(outline, request)));
    const key = [...keys].slice(0, NEAREST_STEPS).find((one) => !tried.has(one));
    if (key === undefined) break;
    tried.add(key);
    catalogue.guessList(key, true);
    const played = await play(subject, []);
    if (getsFurther(played, best)) best = played;
    else catalogue.guessList(key, false);
  }
  return best;
}

/** Plays the usual schedule ahead of a search or a replay, and adjusts the subject to what that shows. */
export async function calibrate(subject: Subject): Promise<void> {
  const { end } = await findLists(subject, await play(subject, []));
  subject.goesOnForEver = end === 'cut';
}
