import { suggestion } from '../../core/suggest.ts';
import { counted } from '../counted.ts';
import { MOST_OTHER_SAMPLES } from './frontier.ts';
import type { Evidence } from './judge/evidence.ts';
import { nameOf } from './judge/candidate.ts';
import { ROUNDS } from './play/choices.ts';
import type { Subject } from './read/subject.ts';
import type { ExploreBound } from './report.ts';

function describeBound(
  { faults, departures, stopped, random, seed, runs }: ExploreBound,
  schedules: number,
  isCut: boolean,
): string {
  const orders =
    departures === undefined
      ? 'in every order'
      : `and up to ${counted(departures, 'departure')} from the usual order and samples`;
  const all = faults < 0 ? 'not even all with no fault' : `all with up to ${counted(faults, 'fault')}, ${orders}`;
  const beyond = random > 0 ? `, and ${counted(random, 'random one')} with more (seed ${seed})` : '';
  const limit = stopped ? ' The search stopped at its limit on schedules, short of the bound that was asked for.' : '';
  return `Played ${counted(schedules, 'schedule')}${runs ? ` of ${runs} runs side by side` : ''}: ${all}${isCut ? ', but only near the start of those that were cut off' : ''}${beyond}.${limit}`;
}

/** What was searched, and on what data. */
export function summaryOf(
  { catalogue }: Subject,
  evidence: Evidence,
  bound: ExploreBound,
  schedules: number,
): string[] {
  const { checked, skipped } = evidence.invariant;
  const varied = new Set(catalogue.cases.flatMap(({ variation }) => variation?.field ?? []));
  const unchecked =
    skipped > 0
      ? `, and not after ${skipped.toLocaleString('en')} that wait for an operator or could not be judged`
      : '';
  const excused = [...evidence.outlines].flatMap((outline) => [...outline.excused].map(nameOf));
  return [
    describeBound(bound, schedules, evidence.isCut),
    evidence.isMadeUp &&
      `Some data was made up${varied.size > 0 ? `, and ${[...varied].join(', ')} varied one at a time` : ''}. Other data may take other paths.`,
    excused.length > 0 && `Said to need no undo: ${excused.join(', ')}.`,
    evidence.hasSamples &&
      `Up to ${MOST_OTHER_SAMPLES} results or events in a schedule were other than the usual sample.`,
    evidence.isThinned &&
      `Where a failure kept repeating, each further fault was tried at its first ${ROUNDS} chances only.`,
    !!bound.isUnreduced &&
      'Orders that cannot differ were played too, since the fakes keep something outside `state`, a read can lag, or a step is real.',
    evidence.hasPolls && `A run that had made the same call ${ROUNDS} times let the others move between further ones.`,
    checked + skipped > 0 && `The invariant was checked after ${counted(checked, 'schedule')}${unchecked}.`,
  ].filter((sentence) => sentence !== false);
}

/** What the search as a whole left out. */
export function omissionsOf({ catalogue, options, outlines }: Subject, evidence: Evidence): string[] {
  const { samples = {}, failures = {}, events = {}, call = [], inputs = [], runs = 1 } = options;
  const named = {
    samples: Object.keys(samples),
    failures: Object.keys(failures),
    events: Object.keys(events),
    providers: Object.keys(options.providers ?? {}),
    call,
    fakes: [...evidence.faked],
  };
  const unused = Object.entries(named).flatMap(([option, names]) =>
    names.map((name) => `${option}.${name}`).filter((entry) => !catalogue.used.has(entry)),
  );
  return [
    ...Array.from(
      evidence.unknownChildren,
      (name) =>
        `the child ${JSON.stringify(name)} was not looked into, since it is not among the \`workflows\` given${suggestion(name, outlines.keys())}`,
    ),
    !evidence.hasCompleted && 'no schedule completed the run',
    unused.length > 0 && `no schedule had a use for ${unused.join(', ')}`,
    runs > 1 && inputs.length > runs && `only the first ${runs} of the ${inputs.length} inputs were played`,
    evidence.lacksState && 'the fakes have no `state`, so only the invariant can show an effect that is made twice',
    !!evidence.hidesState &&
      "a part of the fakes' `state` cannot be read, such as a function or a private field, so only the invariant can show an effect that is made twice or late there",
    [...evidence.outlines].some(({ text }) => /\bonUpdate\(/.test(text)) && 'no updates were sent',
  ].filter((omission) => omission !== false);
}
