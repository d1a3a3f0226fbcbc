import { randomUUID } from 'node:crypto';
import { defaultPayloadConverter } from '@temporalio/common';
import { applyKeyChange, type KeyChange, type KeyReply, type KeyUsers, noKeyUsers } from '../../../core/key-users.ts';
import { valuesOf } from '../wire/payloads.ts';
import { BLOB_WORKFLOW } from '../wire/protocol.ts';
import type { BlobStore } from './blob-store.ts';
import { orAbsent, type Server } from './server.ts';

// Each generation of a business key has an open workflow, whose signals are the changes to its users. The server puts
// them in one order, so every reader works out the same replies, and none has to wait for a worker.

/**
 * The server refuses a workflow more than 10,000 signals, so the log goes on in another workflow after this many
 * changes. A change that arrives past this count is ignored, and its writer sends it to the next workflow.
 */
const CHANGES_IN_A_WORKFLOW = 1000;

type Logged = KeyChange & { id: string };

/** The workflow that takes the change after the first `count`. */
function logId(generation: string, count: number): string {
  const part = Math.floor(count / CHANGES_IN_A_WORKFLOW);
  return `${BLOB_WORKFLOW}:users:${generation}${part === 0 ? '' : `/${part}`}`;
}

async function changesIn(server: Server, workflowId: string): Promise<Logged[]> {
  const changes: Logged[] = [];
  for await (const { workflowExecutionSignaledEventAttributes: signal } of server.history({ workflowId }))
    if (signal) changes.push(valuesOf(signal.input)[0] as Logged);
  return changes.slice(0, CHANGES_IN_A_WORKFLOW);
}

/** `known` are the changes that were read before. The workflows that they fill are not read again. */
async function changesTo(server: Server, generation: string, known: Logged[] = []): Promise<Logged[]> {
  const changes = known.slice(0, known.length - (known.length % CHANGES_IN_A_WORKFLOW));
  for (;;) {
    const more = (await orAbsent(changesIn(server, logId(generation, changes.length)))) ?? [];
    changes.push(...more);
    if (more.length < CHANGES_IN_A_WORKFLOW) return changes;
  }
}

function usersAfter(changes: Logged[], undone: number): KeyUsers {
  const users = noKeyUsers();
  for (const change of changes) applyKeyChange(users, undone, change);
  return users;
}

/** Gives the id that the change is logged with. */
async function log(server: Server, { taskQueue }: BlobStore, workflowId: string, change: KeyChange): Promise<string> {
  const id = randomUUID();
  await server.call(() =>
    server.service.signalWithStartWorkflowExecution({
      namespace: server.namespace,
      workflowId,
      workflowType: { name: BLOB_WORKFLOW },
      taskQueue: { name: taskQueue },
      requestId: id,
      signalName: change.action,
      // In the clear: it holds no user data, and must outlive any encryption key.
      signalInput: { payloads: [defaultPayloadConverter.toPayload({ ...change, id })] },
    }),
  );
  return id;
}

export async function changeBusinessKey(server: Server, blobs: BlobStore, change: KeyChange): Promise<KeyReply> {
  const { name, undone = await blobs.timesUndone(name) } = change;
  const generation = `${name}:${undone}`;
  let changes = await changesTo(server, generation);
  let users = usersAfter(changes, undone);
  const before = JSON.stringify(users);
  let reply = applyKeyChange(users, undone, change);
  // A change with no effect is not logged, so a key that many runs use stays quick to read.
  if (JSON.stringify(users) !== before) {
    let own = -1;
    while (own < 0) {
      const id = await log(server, blobs, logId(generation, changes.length), change);
      changes = await changesTo(server, generation, changes);
      own = changes.findIndex((logged) => logged.id === id);
    }
    users = usersAfter(changes.slice(0, own), undone);
    reply = applyKeyChange(users, undone, change);
  }
  if (users.isClosed) await blobs.recordUndone(name, undone + 1);
  return reply;
}
