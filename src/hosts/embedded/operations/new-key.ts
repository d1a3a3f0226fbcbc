import { EngineError } from '../../../core/engine-error.ts';
import type { Problem } from '../../../core/problem.ts';
import type { Entry } from '../../journal/entries.ts';
import { failedRequest, newKeyEntry } from '../../replay/redrive.ts';
import { readEnding } from '../running/reading.ts';
import type { Runtime } from '../running/runtime.ts';

/** The step that the error began with, in the run or in a child, and the history of the run that made it. */
async function failedStep(
  runtime: Runtime,
  journal: Entry[],
  error: Problem,
): Promise<{ position: string; id: string; journal: Entry[] }> {
  const request = failedRequest(journal, error);
  if (request?.t === 'step') return { position: request.id, id: request.id, journal };
  const child = request && (await runtime.records.find(request.runId));
  const ending = child && (await readEnding(runtime.records, child));
  if (ending?.status !== 'faulted')
    throw new EngineError('conflict', "the run's error did not begin with a step, so there is no key to renew");
  const inner = await failedStep(
    runtime,
    (await runtime.records.history(child!, 0, child!.lastSeq)).entries,
    ending.error,
  );
  return { ...inner, position: request!.id + inner.position };
}

/** Gives the step that failed a new key, at an operator's request. Returns the entry that a redrive must add. */
export async function renewFailedKey(runtime: Runtime, journal: Entry[], error: Problem): Promise<Entry> {
  const step = await failedStep(runtime, journal, error);
  const notes = step.journal.flatMap((entry) => (entry.t === 'note' && entry.note.kind === 'key' ? [entry.note] : []));
  const left = notes.findLast(({ position }) => position === step.id)?.change;
  if (left) {
    const { verdict } = await runtime.committer.apply({ kind: 'change-key', change: { ...left, action: 'refuse' } });
    if (verdict === 'shared')
      throw new EngineError('conflict', "another run uses the failed step's business key, so that cannot be renewed");
  }
  return newKeyEntry(journal, step.position);
}
