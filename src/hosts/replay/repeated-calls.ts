import { answerOf, type Answers, digestOf, type KeptCall, movedAnswers, seenMarkOf } from '../../core/answers.ts';
import { refusalsAt } from '../../core/keys.ts';
import { FOR_EVER } from '../../core/policy.ts';
import { askedAbout } from '../../core/reconcile.ts';
import type { RunState } from '../../core/state.ts';
import type { Entry } from '../journal/entries.ts';

// What a redriven run must know of the calls that it is about to make a second time.

/** The forward calls of the whole journal by task, except those that replay will find again in `retained`. */
function keptCalls(journal: Entry[], retained: Entry[]): Record<string, KeptCall[]> {
  const retainedSet = new Set(retained.map((entry) => entry.t === 'step' && entry.keySeed));
  const undone = new Set<string>();
  const bySeed = new Map<string, KeptCall & { task: string }>();
  for (const entry of journal.toReversed()) {
    if (entry.copy) continue;
    if (entry.t === 'note' && entry.note.kind === 'rekeyed') undone.add(entry.note.position);
    if (entry.t !== 'step' || entry.id.startsWith('^') || bySeed.has(entry.keySeed)) continue;
    if (askedAbout(entry.id) !== undefined) continue;
    const { task, keySeed: seed, id } = entry;
    let isSpent = retainedSet.has(seed) || undone.has(refusalsAt(id));
    for (let end = id.length; end > 0; end = id.lastIndexOf('/', end - 1)) isSpent ||= undone.has(id.slice(0, end));
    bySeed.set(seed, isSpent ? { task, seed, taken: true } : { task, seed, digest: digestOf(entry.input) });
  }
  const byTask = new Map<string, KeptCall[]>();
  for (const { task, ...call } of [...bySeed.values()].reverse()) {
    if (!byTask.get(task)?.push(call)) byTask.set(task, [call]);
  }
  return Object.fromEntries([...byTask].filter(([, calls]) => calls.some(({ taken }) => !taken)));
}

/** The answers that the provider gave to keys, except those that replay will find again in `retained`. */
function answersIn(journal: Entry[], retained: Entry[]): Answers {
  const retainedSet = new Set(retained);
  const steps = new Map<string, Extract<Entry, { t: 'step' }>>();
  const answers: Answers = {};
  for (const entry of journal) {
    if (entry.t === 'step') steps.set(entry.id, entry);
    if (entry.t === 'note' && entry.note.kind === 'answer' && !entry.copy) {
      const { seed, answer } = entry.note;
      if (answers[seed]?.output === undefined) answers[seed] = answer;
    }
    if (entry.t === 'child-ended' && !entry.copy)
      Object.assign(answers, movedAnswers(entry.ending.answers, '', entry.id));
    if (entry.t !== 'outcome' || entry.copy || retainedSet.has(entry) || entry.id.startsWith('^')) continue;
    const { keySeed, input } = steps.get(entry.id)!;
    const { id: position, outcome } = entry;
    const mark = seenMarkOf(keySeed);
    if (outcome.status === 'succeeded') {
      delete answers[mark]?.unknownSince;
      if (outcome.keptUntil !== undefined) answers[keySeed] ??= answerOf(position, input, outcome);
    } else if (outcome.unknownSince !== undefined) {
      // The redrive drops this doubt's incident. If the doubt was settled, a later note says how.
      answers[mark] = { ...answers[mark], position, until: FOR_EVER, unknownSince: outcome.unknownSince };
    }
  }
  return answers;
}

export function repeatedCalls(journal: Entry[], retained: Entry[]): Pick<RunState, 'answers' | 'keptCalls'> {
  const isFile = journal[0]?.t === 'start' && journal[0].info.definition !== undefined;
  return {
    answers: answersIn(journal, retained),
    // In a workflow file a position does not depend on what finishes first.
    keptCalls: isFile ? undefined : keptCalls(journal, retained),
  };
}
