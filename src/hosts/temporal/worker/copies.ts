import type { Json } from '../../../core/json.ts';
import { envelopeOf } from '../client/activity-entries.ts';
import type { ExecutionId, HistoryEvent, Server } from '../client/server.ts';
import { type CallCopy, copyOf } from '../wire/copy.ts';
import { sizeOf, valuesOf } from '../wire/payloads.ts';

/** Bytes for the copies in one local activity's result. Many local activities may share a workflow task. */
const ROOM = 256_000;

export async function copyIn(server: Server, scheduled: HistoryEvent, room = ROOM): Promise<CallCopy | undefined> {
  if (await server.decode(scheduled)) return undefined;
  const input = valuesOf(scheduled.activityTaskScheduledEventAttributes!.input)[0] as Json;
  return copyOf({ input, undo: envelopeOf(scheduled)?.request.undo }, room);
}

/** Reads calls from the history, for activities that no worker will report on. */
export async function copiesOf(server: Server, execution: ExecutionId, activityIds: string[]) {
  const copies = new Map<string, CallCopy | undefined>();
  const wanted = new Set(activityIds);
  if (wanted.size === 0) return copies;
  let room = ROOM;
  for await (const event of server.history(execution, { newestFirst: true, pageSize: 100 })) {
    const id = event.activityTaskScheduledEventAttributes?.activityId;
    if (!id || !wanted.delete(id)) continue;
    const copy = await copyIn(server, event, room);
    copies.set(id, copy);
    room -= sizeOf(copy ?? null);
    if (wanted.size === 0) break;
  }
  return copies;
}
