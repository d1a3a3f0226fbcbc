import type { SimulatedRun } from '../play/simulated-run.ts';
import type { Played } from '../play/trace.ts';
import type { EarlyEnd } from '../read/outline.ts';
import { type Candidate, isFile, nameOf } from './candidate.ts';
import type { Effect } from './effects.ts';

function adviceFor({ outline }: SimulatedRun, { isPlain }: EarlyEnd): string {
  if (isPlain)
    return `${isFile(outline) ? 'Raise an error' : 'Throw a Failure'} there, so that the run is undone. If the effect is meant to stay, make it in a final part.`;
  return isFile(outline)
    ? 'Raise an error in the handler, or use `rethrow: true`. What the handler takes back by hand belongs in an `undo`.'
    : 'Throw from the `catch`, and do not return.';
}

const whatEnds = ({ isPlain, isReturn }: EarlyEnd) =>
  !isPlain ? 'a handler ends' : `${isReturn ? 'a `return`' : 'a branch'} gives up and ends`;

/** Returns a function that says whether a standing effect was left by a run that completed before its work was done. */
export function earlyEndsIn({ trace }: Played, effects: Effect[]): (effect: Effect) => Candidate | undefined {
  const ends = new Map<SimulatedRun, (EarlyEnd & { at: number; refusal: Effect | undefined }) | undefined>();

  function findEnd(run: SimulatedRun) {
    const { ending, outline } = run;
    const own = trace.filter((one) => one.run === run);
    const end = ending?.status === 'completed' ? outline.earlyEnd(own, ending.output) : undefined;
    if (!end) return undefined;
    const refusal = effects.findLast(({ attempt }) => attempt.run === run && attempt.request.task === end.refusedBy);
    return { ...end, at: trace.findIndex((one) => one === end.since), refusal };
  }

  return (effect) => {
    const { outline, request } = effect.attempt;
    for (let run: SimulatedRun | undefined = effect.attempt.run; run?.ending; run = run.parent?.run) {
      if (!ends.has(run)) ends.set(run, findEnd(run));
      const end = ends.get(run);
      if (!end || end.at < effect.at || end.refusal === effect) continue;
      return {
        rule: 'ended-early',
        outline,
        task: request.task,
        spot: run.outline === outline ? end.handler : undefined,
        message: `${whatEnds(end)} the run as completed, so the effect of ${nameOf(request.task)} is not undone`,
        fix: adviceFor(run, end),
      };
    }
    return undefined;
  };
}
