import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { identityOf } from '../../../core/inbox.ts';
import { keyOf } from '../../../core/keys.ts';
import { EVENTS_KEPT_FOR } from '../../../core/route.ts';
import type { RunEvent } from '../../../core/state.ts';
import type { BlobStore } from '../client/blob-store.ts';
import type { Server } from '../client/server.ts';
import { BLOB_WORKFLOW } from '../wire/protocol.ts';

/**
 * Whether the sink is owed an emitted event. The first `emit` of it starts a keeper that is named for the event and
 * times out. That holds the name of the `emit`, which may have failed before it reached the outbox and be on its retry.
 */
export async function claimForSink(
  { server, blobs, taskQueue }: { server: Server; blobs: BlobStore; taskQueue: string },
  event: RunEvent,
  emit: string,
): Promise<boolean> {
  const workflowId = `${BLOB_WORKFLOW}:emitted:${keyOf(JSON.stringify([taskQueue, identityOf(event)]))}`;
  const options = { workflowId, taskQueue, args: [emit], workflowExecutionTimeout: EVENTS_KEPT_FOR };
  try {
    await server.call(({ workflow }) => workflow.start(BLOB_WORKFLOW, options));
    return true;
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    return (await blobs.recall(workflowId)) === emit;
  }
}
