import { createHash } from 'node:crypto';
import { EngineError } from '../../../core/engine-error.ts';
import { parseRecord } from '../../../core/json-text.ts';
import { valuesOf } from '../wire/payloads.ts';
import { BLOB_WORKFLOW, type PayloadRef } from '../wire/protocol.ts';
import { type ExecutionId, orAbsent, type Server } from './server.ts';

/** A character takes at most three bytes here, since the text is JSON and has no control characters. */
const PIECE = 600_000;

const digest = (...texts: string[]) => createHash('sha256').update(JSON.stringify(texts)).digest('hex').slice(0, 32);

/**
 * Stores text in Temporal, as the input of open blob workflows. A closed workflow's history would be deleted while a
 * long run still needed it.
 */
export class BlobStore {
  constructor(
    private readonly server: Server,
    readonly taskQueue: string,
  ) {}

  /**
   * Stores the text in pieces, and returns their workflows' ids. Each id is a hash of the whole text, so storing it
   * again adds nothing, and releasing one text takes no piece from another. `owner` identifies one execution, or one
   * start.
   */
  async keep(owner: string, text: string, ...more: unknown[]): Promise<string[]> {
    const ids = [];
    const whole = digest(owner, text);
    for (let at = 0; at < text.length; at += PIECE) {
      const piece = text.slice(at, at + PIECE);
      ids.push(await this.start(`${BLOB_WORKFLOW}:${digest(whole, String(at))}`, piece, ...more));
    }
    return ids;
  }

  /** These blobs need no release: their workflows end by themselves after the execution has closed. */
  keepFor(execution: ExecutionId, text: string): Promise<string[]> {
    return this.keep(`${execution.runId}:overflow`, text, execution);
  }

  recall(workflowId: string): Promise<string> {
    return BlobStore.read(this.server, workflowId);
  }

  static async read(server: Server, workflowId: string): Promise<string> {
    const event = await server.firstEvent({ workflowId });
    if (await server.decode(event)) throw new EngineError('encoding', 'the run is encoded: set UNWIND_KEYS');
    return valuesOf(event.workflowExecutionStartedEventAttributes?.input)[0] as string;
  }

  async unpack<Value>(ref: PayloadRef<Value>): Promise<Value> {
    if ('value' in ref) return ref.value;
    return parseRecord<Value>((await Promise.all(ref.kept.map((id) => this.recall(id)))).join(''));
  }

  /** Released blobs can still be read until the namespace's retention has passed. */
  async release(ids: string[]): Promise<void> {
    for (const id of ids)
      await orAbsent(this.server.call(({ workflow }) => workflow.getHandle(id).terminate('no longer needed')));
  }

  /**
   * Each undoing of a business key is recorded as a blob workflow that stays open. A look-up by id is never out of
   * date.
   */
  async timesUndone(key: string): Promise<number> {
    let times = 0;
    while (await this.server.describe({ workflowId: `${BLOB_WORKFLOW}:undone:${key}:${times + 1}` })) times++;
    return times;
  }

  async recordUndone(key: string, times: number): Promise<void> {
    await this.start(`${BLOB_WORKFLOW}:undone:${key}:${times}`, '');
  }

  private async start(workflowId: string, ...args: unknown[]): Promise<string> {
    const options = { workflowId, taskQueue: this.taskQueue, workflowIdConflictPolicy: 'USE_EXISTING' } as const;
    await this.server.call(({ workflow }) => workflow.start(BLOB_WORKFLOW, { ...options, args }));
    return workflowId;
  }
}
