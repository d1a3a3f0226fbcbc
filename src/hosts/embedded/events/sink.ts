import type { RunEvent } from '../../../core/state.ts';
import type { OutboxRow } from '../../../store/rows.ts';
import { postEvent } from '../../events/post.ts';
import type { SinkOptions } from '../../events/sink-options.ts';
import { AFTER_REFUSAL } from '../../shared/backoff.ts';
import type { Runtime } from '../running/runtime.ts';
import { eventPlace } from '../storage/records.ts';
import type { BackgroundWork } from './background-task.ts';

/** After a crash, up to this many are sent a second time. */
const EVENTS_IN_A_COMMIT = 50;

/** Records whether events are to be kept for a sink. */
export async function openSink({ sink, store, committer, log, resume, workflows }: Runtime): Promise<void> {
  if (sink) return committer.apply({ kind: 'open-sink', lifecycle: sink.lifecycle ?? null });
  if (sink === false) return committer.apply({ kind: 'discard-sink' });
  if (!resume || workflows.size === 0 || !(await store.agenda([])).sink) return;
  const message = `events are kept for a sink in ${store.name}, and this process has none. If no other sends them, open it with \`sink: false\` or --no-sink`;
  log({ at: new Date().toISOString(), level: 'warn', message });
}

/** Sends the outbox to the sink, in order, unless another process is the one to. */
export function sinkSender(runtime: Runtime, sink: SinkOptions, stop: AbortSignal): BackgroundWork {
  const { store, committer, time } = runtime;
  return {
    isDue: ({ outboxDueAt }) => outboxDueAt <= time.now(),
    async step() {
      const sender = await store.sinkOwner();
      if (stop.aborted || (sender !== undefined && sender !== store.session?.owner)) return false;
      const due = await store.dueOutbox(time.now(), EVENTS_IN_A_COMMIT);
      if (due.length === 0) return false;
      if (sender) await send(runtime, sink, due, stop);
      else await store.join().then(() => committer.apply({ kind: 'claim-sink' }));
      return true;
    },
  };
}

async function send(
  { records, committer, time, log }: Runtime,
  sink: SinkOptions,
  due: OutboxRow[],
  stop: AbortSignal,
): Promise<void> {
  const sent: number[] = [];
  const refused: number[] = [];
  try {
    for (const { id, identity, stored } of due) {
      const refusal = await records.sealer.open<RunEvent>(stored, eventPlace(identity)).then(
        (event) => postEvent(sink, event, stop),
        (error: Error) => `${error.message}. It is tried again every hour`,
      );
      if (refusal) log({ at: new Date().toISOString(), level: 'error', message: refusal });
      (refusal ? refused : sent).push(id);
    }
  } catch (error) {
    if (!stop.aborted) throw error;
  } finally {
    if (sent.length + refused.length > 0)
      await committer.apply({ kind: 'settle-outbox', sent, refused, retryAt: time.now() + AFTER_REFUSAL });
  }
}
