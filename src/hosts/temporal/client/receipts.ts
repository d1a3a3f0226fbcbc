import type { Receipt } from '../../commands.ts';
import { receiptsIn } from '../../journal/entries.ts';
import { valuesOf } from '../wire/payloads.ts';
import { COMMAND, commandOf, MOVE, type Move, ours, RESET, type ResetRequest } from '../wire/protocol.ts';
import type { BlobStore } from './blob-store.ts';
import type { DescribedRun } from './describe.ts';
import type { HistoryEvent, Server } from './server.ts';
import { historiesOf } from './show.ts';
import { readStartEvent } from './start-event.ts';

function receiptIn(event: HistoryEvent, execution: string): Receipt | undefined {
  const { signalName, input } = event.workflowExecutionSignaledEventAttributes ?? {};
  const [first] = valuesOf(input);
  if (signalName === COMMAND) return commandOf(first)?.receipt;
  if (signalName === MOVE) return ours<Move>(first)?.receipt;
  const reset = signalName === RESET ? ours<ResetRequest>(first) : undefined;
  // The signal is sent before the reset, so it proves the repair only once its execution has been replaced.
  return reset?.execution === execution ? undefined : reset?.receipt;
}

/** A signal is in the history as soon as the server has taken it, so this needs no worker. */
export async function receiptsOf(server: Server, blobs: BlobStore, { main, repair }: DescribedRun): Promise<Receipt[]> {
  const receipts = [];
  for (const description of [main, repair].filter((one) => one !== undefined)) {
    const execution = description.workflowExecutionInfo!.execution!.runId!;
    const histories = await historiesOf(server, description);
    await server.decode(histories);
    for (const events of histories) {
      receipts.push(...receiptsIn((await readStartEvent(blobs, events[0]!)).carried.trail ?? []));
      receipts.push(...events.flatMap((event) => receiptIn(event, execution) ?? []));
    }
  }
  return receipts;
}
