import { formatDuration } from '../../../core/duration.ts';
import { isWithin } from '../../../core/place.ts';
import { askedAbout } from '../../../core/reconcile.ts';
import { type Happening, hasEffect, lastAnswerIn, type Of, type Played } from '../play/trace.ts';
import { type Candidate, describeError, isFile, nameOf } from './candidate.ts';
import type { UndoRun } from './undos.ts';

// What goes wrong when a provider is slower or more forgetful than the workflow counts on.

const positionOf = ({ run, request }: Of<'attempt' | 'outcome'>) => run.prefix + request.id;

const SETTLE = 'to the longest that the provider can take to carry out a request and show it in lookups';

/** A fake that leaves its state alone has refused the effect, as one does that remembers an undo. */
const acts = (one: Happening): one is Of<'attempt'> => hasEffect(one) && one.served!.changesState !== false;

const undosOf = (attempt: Of<'attempt'>, undos: UndoRun[]) =>
  undos.filter(({ position }) => isWithin(positionOf(attempt), position));

function overtaken(landing: Of<'attempt'>, at: number, { trace }: Played, undos: UndoRun[]): Candidate[] {
  const { outline, request, fault } = landing;
  const sentAt = trace.findIndex((one) => one.kind === 'attempt' && one.request === request);
  const undo = undosOf(landing, undos).find((one) => one.at > sentAt);
  // An undo may be under way when the effect lands, as one is that waits and looks again.
  if (!undo || undo.error || undo.attempts.some((attempt) => trace.indexOf(attempt) > at) || undo.at > at) return [];
  const name = nameOf(request.task);
  return [
    {
      rule: 'late-effect',
      outline,
      task: request.task,
      spot: undo.outline === outline ? { task: undo.task, key: ['undo'] } : undefined,
      message: `the effect of ${name} lands after its undo, and stays`,
      fix: `Give the undo a \`settle\` of at least ${formatDuration(fault!.period!)}, or have it leave a mark under the key that makes the provider refuse the request.`,
    },
  ];
}

function forgotten({ outline, request, served }: Of<'attempt'>): Candidate {
  const window = formatDuration(served!.forgottenAfter!);
  const setting = `idempotency: { window: ${isFile(outline) ? window : `'${window}'`} }`;
  return {
    rule: 'forgotten-key',
    outline,
    task: request.task,
    message: `${nameOf(request.task)} is sent again when its provider has forgotten the key, and has its effect twice`,
    fix: `Give it \`${setting}\`, and a \`reconcile\` step to ask the provider when that has passed.`,
  };
}

/** Compares what a reconciler said in the end, at this index of the trace, with what happened. */
function judgeAnswer(answer: Happening, at: number, { trace }: Played, undos: UndoRun[]): Candidate[] {
  const note = lastAnswerIn(answer);
  if (!note) return [];
  const isStep = (one: Happening): one is Of<'outcome'> =>
    one.kind === 'outcome' && one.run === answer.run && one.request.id === note.position;
  const endedAt = trace.slice(0, at).findLastIndex(isStep);
  const { request, outline } = trace[endedAt] as Of<'outcome'>;
  const isUnderKey = (one: Happening): one is Of<'attempt'> =>
    one.kind === 'attempt' && one.request.keySeed === request.keySeed;
  const attempts = trace.filter(isUnderKey);
  const questions = trace
    .slice(endedAt, at)
    .filter((one): one is Of<'attempt'> => one.kind === 'attempt' && askedAbout(one.request.id) === note.position);
  // Only a fake knows what it had done when it threw, and a fake cannot find what a sample stands for.
  if (attempts.some(({ served }) => served?.unknown)) return [];
  if (questions.some(({ served }) => served && served.by !== 'code' && !served.isOwn)) return [];
  const isFaked = questions.some(({ served }) => served?.by === 'code');
  if (isFaked && attempts.some(({ served }) => served && served.by !== 'code')) return [];

  const effect = attempts.find(acts);
  const landedAt = effect ? trace.indexOf(effect) : Infinity;
  const name = nameOf(request.task);
  const wrong = (message: string, fix: string): Candidate[] => [
    {
      rule: 'wrong-answer',
      outline,
      task: request.task,
      spot: { task: request.task, key: ['reconcile'] },
      message,
      fix,
    },
  ];
  const byKey = `Have ${note.name} look the effect up by the idempotencyKey that it is given.`;
  if (note.status === 'happened')
    return questions.at(-1)?.served?.hadHappened !== false
      ? []
      : wrong(`${note.name} says that ${name} happened, and it did not`, byKey);
  if (!effect) return [];
  const stale = questions.at(-1)?.served?.staleBy;
  if (note.status === 'unknown') {
    const isExcused = landedAt > at || questions.some(({ fault, served }) => fault ?? served?.staleBy);
    const message = `${note.name} never finds that ${name} happened: ${describeError(note.error!)}`;
    const fix = `Correct ${note.name}, so that it gives { happened: true, output } for the idempotencyKey of an effect that was made.`;
    return isExcused ? [] : wrong(message, fix);
  }

  // The mistake is harmless if the step is sent again under its key, or an undo takes the effect back all the same.
  const isMadeGood =
    trace.slice(at).some((one) => one.kind === 'outcome' && one.request.keySeed === request.keySeed) ||
    undosOf(effect, undos).some((undo) => undo.at > landedAt && (undo.acted || undo.error));
  if (isMadeGood) return [];
  if (landedAt < at && !stale) return wrong(`${note.name} says that ${name} did not happen, and it did`, byKey);
  const delay = effect.fault?.kind === 'delayed' ? effect.fault.period! : 0;
  const fix = `Set \`reconcile.settle\` ${SETTLE}${stale && !stale.isAssumed ? `, which is at least ${formatDuration(delay + stale.lag)}` : '. If that is no time at all, set it to 0s'}.`;
  if (landedAt < at) return wrong(`${note.name} lags, and is believed when it says that ${name} did not happen`, fix);
  const message = `the effect of ${name} lands after ${note.name} has said that it did not happen, and stays`;
  return [{ ...wrong(message, fix)[0]!, rule: 'late-effect' }];
}

export function judgeProviders(played: Played, undos: UndoRun[]): Candidate[] {
  const answers: Candidate[] = [];
  const others: Candidate[] = [];
  for (const [at, one] of played.trace.entries()) {
    if (played.end === 'ended') answers.push(...judgeAnswer(one, at, played, undos));
    if (!acts(one)) continue;
    if (one.served!.forgottenAfter !== undefined) others.push(forgotten(one));
    // An operator who has been told of the step finds its effect.
    const isReported =
      one.fault?.kind === 'delayed' && one.run.execution.run.incidents.unknownUnder(one.request.keySeed);
    if (one.fault?.kind === 'delayed' && !isReported) others.push(...overtaken(one, at, played, undos));
  }
  // An undo does not wait for an effect once the reconciler has answered, so the reconciler is what to correct.
  const isExplained = ({ rule, task }: Candidate) => rule === 'late-effect' && answers.some((one) => one.task === task);
  return [...answers, ...others.filter((one) => !isExplained(one))];
}

/** A doubt that the reconciler could not settle goes to an operator, as it was written to. */
export const isHandedOver = ({ rule, task }: Candidate, { trace }: Played): boolean =>
  rule === 'unknown-outcome' &&
  trace.map(lastAnswerIn).some((note) => note?.task === task && note.status === 'unknown');
