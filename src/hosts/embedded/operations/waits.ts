// What callers wait for. It makes no difference to them which process has the run.
import { randomUUID } from 'node:crypto';
import { EngineError } from '../../../core/engine-error.ts';
import { Failure } from '../../../core/failure.ts';
import type { Json } from '../../../core/json.ts';
import type { Ending } from '../../../core/state.ts';
import { isFinished, type RunStatus } from '../../../core/status.ts';
import type { Messenger } from '../running/messenger.ts';
import { readEnding } from '../running/reading.ts';
import type { RunCache } from '../running/run-cache.ts';
import type { Runtime } from '../running/runtime.ts';
import type { Watchers } from '../running/watchers.ts';

export interface WaitParts {
  cache: RunCache;
  watchers: Watchers;
}

export function ending({ records }: Runtime, { cache, watchers }: WaitParts, id: string): Promise<Ending> {
  const read = async () => readEnding(records, await records.find(id));
  return watchers.until(id, () =>
    cache.has(id) && !cache.get(id)!.ending ? undefined : (cache.endingOf(id) ?? read()),
  );
}

/** Resolves when the run has finished or is blocked, and no process has anything left to do for it. */
export function stopped({ records, time }: Runtime, { cache, watchers }: WaitParts, id: string): Promise<RunStatus> {
  return watchers.until(id, async () => {
    if (cache.has(id)) return undefined;
    const { status, owner, wakeAt, queues } = await records.find(id);
    const hasStopped = isFinished(status)
      ? wakeAt === null && queues === 0
      : status === 'blocked' && (wakeAt ?? Infinity) > time.now();
    return owner === null && hasStopped ? status : undefined;
  });
}

/** Sends an update, and resolves with the workflow's reply. */
export async function update(
  { records }: Runtime,
  { watchers, messenger }: WaitParts & { messenger: Messenger },
  id: string,
  request: { name: string; input: Json },
): Promise<Json> {
  const updateId = randomUUID();
  let { lastSeq: from } = await records.find(id);
  await messenger.send(id, { kind: 'update', id: updateId, ...request });
  const reply = await watchers.until(id, async () => {
    const row = await records.find(id);
    const { entries } = await records.history(row, Math.min(from, row.lastSeq), row.lastSeq);
    for (const entry of entries)
      if (entry.t === 'note' && entry.note.kind === 'reply' && entry.note.id === updateId) return entry.note;
    if (isFinished(row.status))
      throw new EngineError('conflict', `the run ${JSON.stringify(id)} ${row.status} before it answered`);
    return void (from = Math.max(from, row.lastSeq));
  });
  if (reply.error) throw Failure.from(reply.error);
  return reply.output ?? null;
}
