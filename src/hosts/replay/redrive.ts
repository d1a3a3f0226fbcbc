import { EngineError } from '../../core/engine-error.ts';
import type { Json } from '../../core/json.ts';
import { type Epochs, refusalsAt, refusedIn } from '../../core/keys.ts';
import type { Note } from '../../core/notes.ts';
import { chainOf, type Problem, standardName } from '../../core/problem.ts';
import { askedAbout } from '../../core/reconcile.ts';
import { type Entry, type Input, isInput, isRequest, lockKeyIn } from '../journal/entries.ts';
import { repeatedCalls } from './repeated-calls.ts';
import type { Receipt } from '../commands.ts';

// A redrive changes no entry of the journal. It appends a copy of the history up to a cut. Replay goes on from there as
// if nothing after the cut had happened, except that the steps undone after the cut have new keys.

/** The journal without the parts that earlier redrives discarded. */
function effectiveHistory(journal: Entry[]): Entry[] {
  const entries: Entry[] = [];
  for (const entry of journal) {
    if (entry.t === 'start' && entry.follows !== undefined) entries.length = entry.follows;
    entries.push(entry);
  }
  return entries;
}

const isAboutLock = (input: Input) => input.t === 'message' && input.message.kind === 'lock';
const isForward = (id: string) => !id.startsWith('^') && !id.startsWith(':segment');

/** For each result, the index of the request that it answers. */
function requestsByResult(entries: Entry[]): Map<number, number> {
  const latest = new Map<string, number>();
  const requests = new Map<number, number>();
  for (const [index, entry] of entries.entries()) {
    if (isRequest(entry)) latest.set(entry.id, index);
    else if (isInput(entry) && 'id' in entry) requests.set(index, latest.get(entry.id)!);
  }
  return requests;
}

/** The key of the call that the operator was told had failed past the point of no return. */
function keyPastCommit(entries: Entry[]): string | undefined {
  const incidents = entries.flatMap((entry) =>
    entry.t === 'note' && entry.note.kind === 'incident' ? [entry.note.incident] : [],
  );
  return incidents.findLast((incident) => incident.kind === 'past-commit')?.keySeed;
}

/** The input that the error began with: a step's failure, a deadline, or else the last thing to reach the workflow. */
function findFailure(entries: Entry[], requests: Map<number, number>, error: Problem): number {
  const chain = chainOf(error);
  const failureOf = ({ instance, type }: Problem, keySeed?: string) =>
    entries.findLastIndex((entry, index) => {
      const result = entry.t === 'child-ended' ? entry.ending : entry.t === 'outcome' ? entry.outcome : undefined;
      if (!result || result.status === 'completed' || result.status === 'succeeded') return false;
      if (entry.t === 'outcome' && result.status === 'cancelled') return false;
      const request = entries[requests.get(index)!] as Extract<Entry, { t: 'step' | 'child' }>;
      return (
        request.task === instance &&
        (keySeed === undefined || (request.t === 'step' && request.keySeed === keySeed)) &&
        result.error.type === type &&
        isForward(request.id) &&
        askedAbout(request.id) === undefined
      );
    });
  const failed = [];
  // Parallel calls of one task may fail alike, and a repair must go to the one that its incident names.
  const keySeed = keyPastCommit(entries);
  for (const problem of chain) {
    const named = failureOf(problem, keySeed);
    const index = named >= 0 ? named : failureOf(problem);
    if (index >= 0) failed.push(index);
    // The causes of a child's error happened in the child, and are not in this journal.
    if (entries[index]?.t === 'child-ended') break;
  }
  if (failed.length > 0) return Math.min(...failed);

  const isDeadline = (entry: Entry) =>
    entry.t === 'fired' && isForward(entry.id) && /:(timeout|attempt)/.test(entry.id);
  const deadline = chain.some(({ type }) => standardName(type) === 'timeout') ? entries.findLastIndex(isDeadline) : -1;
  if (deadline >= 0) return deadline;
  const failingFrom = entries.findLastIndex((entry) => entry.t === 'start' && !entry.state?.failing);
  const goingBack = entries.findIndex(
    (entry, index) => index > failingFrom && (entry.t === 'close' || entry.t === 'start'),
  );
  const reachesWorkflow = (entry: Entry) =>
    isInput(entry) &&
    (entry.t === 'message'
      ? entry.message.kind === 'event' || entry.message.kind === 'update'
      : entry.t === 'begin' || isForward(entry.id));
  return entries.slice(0, goingBack < 0 ? undefined : goingBack).findLastIndex(reachesWorkflow);
}

/** The position whose key the note retires, because its step was undone or, with `orRefused`, refused. */
function retiredBy(note: Note | undefined, orRefused: boolean): string | undefined {
  if (note?.kind === 'key') return orRefused && note.change.action !== 'keep' ? note.position : undefined;
  if (note?.kind !== 'rekeyed' || note.goesOn) return undefined;
  return (orRefused ? refusedIn(note.position) : undefined) ?? note.position.replace(/\/:run$/, '');
}

/** For each undoing, the index at which it ended and the index at which the undone work had begun. */
function findUndone(entries: Entry[], orRefused: boolean): { rekeyedAt: number; begunAt: number }[] {
  const begun = new Map<string, number>();
  const undone = [];
  for (const [index, entry] of entries.entries()) {
    const note = entry.t === 'note' ? entry.note : undefined;
    const position = isRequest(entry)
      ? entry.id.replace(/:.*/, '')
      : note?.kind === 'undoable'
        ? note.position
        : undefined;
    for (let end = position?.length ?? 0; end > 0; end = position!.lastIndexOf('/', end - 1)) {
      if (!begun.has(position!.slice(0, end))) begun.set(position!.slice(0, end), index);
    }
    const rekeyed = retiredBy(note, orRefused);
    if (rekeyed === undefined || !begun.has(rekeyed)) continue;
    undone.push({ rekeyedAt: index, begunAt: begun.get(rekeyed)! });
    begun.delete(rekeyed);
  }
  return undone;
}

/** The first of the inputs whose reaction holds `index`. Several inputs share a reaction if a bug delayed it. */
function triggerOf(entries: Entry[], index: number): number {
  let first = index;
  while (!isInput(entries[first]!)) first--;
  for (
    let before = first - 1;
    (entries[first] as Input).unseen && before >= 0 && entries[before]!.t !== 'resumed';
    before--
  ) {
    if (!isInput(entries[before]!)) continue;
    if (!(entries[before] as Input).unseen) break;
    first = before;
  }
  return first;
}

function latestOf(journal: Entry[]): { epochs: Epochs; nextIncident: number; skipped: number; latest: number } {
  const found = { epochs: {} as Epochs, nextIncident: 1, skipped: 0, latest: 0 };
  for (const entry of journal.filter(({ copy }) => !copy)) {
    if ('at' in entry) found.latest = Math.max(found.latest, entry.at);
    if (entry.t === 'skip') found.skipped += entry.milliseconds;
    if (entry.t !== 'note') continue;
    if (entry.note.kind === 'rekeyed') found.epochs[entry.note.position] = entry.note.epoch;
    if (entry.note.kind === 'incident')
      found.nextIncident = Math.max(found.nextIncident, Number(/\d+$/.exec(entry.note.incident.id)) + 1);
  }
  return found;
}

/**
 * The journal without the refusals of steps that an operator then gave an output, as they now do for `target`. That
 * output is kept under the key that was refused, so the step must not move on to another.
 */
function withoutOverruledRefusals(journal: Entry[], target: string | undefined): Entry[] {
  const overruled = new Set(target === undefined ? [] : [refusalsAt(target)]);
  const kept = [];
  for (const entry of journal.toReversed()) {
    if (entry.t === 'redrive' && !entry.copy && entry.target !== undefined) overruled.add(refusalsAt(entry.target));
    if (entry.t === 'outcome' && !entry.copy) overruled.delete(refusalsAt(entry.id));
    if (!(entry.t === 'note' && entry.note.kind === 'rekeyed' && overruled.has(entry.note.position))) kept.push(entry);
  }
  return kept.reverse();
}

/** The step or the child that the error began with, if it began with one. */
export function failedRequest(journal: Entry[], error: Problem): Extract<Entry, { t: 'step' | 'child' }> | undefined {
  const entries = effectiveHistory(journal);
  const requests = requestsByResult(entries);
  const request = entries[requests.get(findFailure(entries, requests, error)) ?? -1];
  return request?.t === 'step' || request?.t === 'child' ? request : undefined;
}

/** The note that gives the step at `position` a new key. */
export function newKeyEntry(journal: Entry[], position: string): Entry {
  const counter = refusalsAt(position);
  return {
    t: 'note',
    note: { kind: 'rekeyed', position: counter, epoch: (latestOf(journal).epochs[counter] ?? 0) + 1 },
  };
}

export interface Redrive {
  error: Problem;
  note?: string;
  receipt?: Receipt;
  /** The output that an operator gives in place of the failed step's. */
  result?: { output: Json };
}

/** The entries that restart a run at the earliest step that was undone, or else at the one that failed. */
export function redriveEntries(journal: Entry[], { error, note, receipt, result }: Redrive, now: number): Entry[] {
  const entries = effectiveHistory(journal);
  const requests = requestsByResult(entries);
  const failure = findFailure(entries, requests, error);

  // Work that was undone after the cut must be redone, so the cut moves before it. That may take in more undone work.
  let cut = triggerOf(entries, failure);
  let keptUpTo = failure - 1;
  for (const { rekeyedAt, begunAt } of findUndone(entries, !result).reverse()) {
    if (rekeyedAt > keptUpTo && begunAt <= keptUpTo) [cut, keptUpTo] = [triggerOf(entries, begunAt), begunAt];
  }

  const stays = (input: Input, index: number) => {
    if (index <= keptUpTo || input.t === 'begin') return index <= Math.max(keptUpTo, cut);
    if (index === failure) return false;
    if (input.t === 'message') return input.message.kind === 'event' || input.message.kind === 'update';
    const succeeded =
      input.t === 'outcome'
        ? input.outcome.status === 'succeeded'
        : input.t === 'child-ended' && input.ending.status === 'completed';
    return succeeded && requests.get(index)! < cut;
  };
  // The cut never goes back over a point of no return, even if the workflow failed on that step's result.
  const committed = entries.findLastIndex((entry) => entry.t === 'note' && entry.note.kind === 'committed');
  const passed = entries.slice(0, committed + 1).findLastIndex(isInput);
  if (passed >= cut && !stays(entries[passed] as Input, passed)) [cut, keptUpTo] = [triggerOf(entries, passed), passed];

  const inputs = entries.filter(
    (entry, index): entry is Input => index >= cut && isInput(entry) && stays(entry, index) && !isAboutLock(entry),
  );
  if (lockKeyIn(entries.slice(0, cut)) !== undefined)
    inputs.unshift({ t: 'message', at: now, message: { kind: 'lock', status: 'lost' } });
  let target;
  if (result) {
    const failed = entries[failure]!;
    if (failed.t !== 'outcome' || failure <= keptUpTo || requests.get(failure)! > cut)
      throw new EngineError(
        'conflict',
        'no one step failed, or its work was undone, so there is none to give an output for',
      );
    inputs.push({ ...failed, outcome: { status: 'succeeded', output: result.output, keptUntil: 0 } });
    target = failed.id;
  }

  const standing = withoutOverruledRefusals(journal, target);
  const { latest, ...counters } = latestOf(standing);
  const at = Math.max(latest, now + counters.skipped);
  const repeated = repeatedCalls(standing, entries.slice(0, cut));
  // A step that is under way at the cut has already looked for its answer, so it is given one that has come since.
  for (const [index, request] of requests) {
    const [step, ended] = [entries[request]!, entries[index]!];
    if (index < cut || request >= cut || step.t !== 'step' || ended.t !== 'outcome') continue;
    const { output, until } = repeated.answers?.[step.keySeed] ?? {};
    if (output !== undefined && until! <= at && step.id !== target && !stays(ended, index))
      inputs.push({ ...ended, outcome: { status: 'succeeded', output, keptUntil: 0 } });
  }
  const base = entries.slice(0, cut).findLastIndex(({ t }) => t === 'start');
  const prefix = entries
    .slice(base, cut)
    .map((entry, index) => ({ ...entry, copy: true, ...(index === 0 && { follows: base }) }));
  return [
    ...prefix,
    { t: 'redrive', at, note, receipt, target, ...counters, ...repeated },
    ...inputs.map((input) => ({ ...input, at, unseen: true, copy: true })),
  ];
}
