import type { Json } from '../../core/json.ts';
import { judgeMistakes } from './judge/mistakes.ts';
import type { Played } from './play/trace.ts';
import { play } from './play/play.ts';
import { issuesIn } from './read/checked-cases.ts';
import { fitInput } from './read/fit-input.ts';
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

/**
 * A workflow may check its input itself, as with `Order.parse(input)`. The error that this throws says which fields are
 * wrong, so the made-up inputs are mended by it.
 */
async function fitToOwnCheck(subject: Subject): Promise<void> {
  const { cases } = subject.catalogue;
  if (!cases[0]!.isMadeUp || subject.root.workflow.pinned || subject.root.workflow.options?.input) return;
  const all = [...cases];
  for (const one of all) {
    const check = async (input: Json) => {
      cases.splice(0, Infinity, { ...one, input });
      const { runs, trace } = await play(subject, []);
      const { stop } = runs[0]!.execution;
      return stop?.kind === 'bug' && !trace.some(({ kind }) => kind === 'attempt') ? issuesIn(stop.error) : [];
    };
    one.input = await fitInput(one.input, check);
  }
  cases.splice(0, Infinity, ...all);
}

/** Plays the usual schedule ahead of a search or a replay, and adjusts the subject to what that shows. */
export async function calibrate(subject: Subject): Promise<void> {
  let usual = await play(subject, []);
  if (usual.end === 'bug') {
    await fitToOwnCheck(subject);
    usual = await play(subject, []);
  }
  const { end } = await findLists(subject, usual);
  subject.goesOnForEver = end === 'cut';
}
