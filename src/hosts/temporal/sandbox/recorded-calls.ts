import { patched, workflowInfo } from '@temporalio/workflow';
import { digestOf } from '../../../core/answers.ts';
import type { StepRequest } from '../../../core/host.ts';
import { type RecordedUndo, restoreSent } from '../../../core/sent.ts';
import { type CallCopy, copyOf } from '../wire/copy.ts';
import { sizeOf } from '../wire/payloads.ts';
import type { SystemActivityRunner } from './system-activities.ts';

/** Bytes. A thousand records may share a workflow task, so of a larger value only the digest is kept. */
const LARGEST_RECORD = 2000;

/** Keeps a TypeScript run true to what it sent, when it is replayed by code that would send something else. */
export class RecordedCalls {
  /** The undo inputs and the ends of final parts that wait for their local activity. */
  private readonly unrecorded = new Set<object>();
  /** Those whose local activity has ended in one workflow task. The history gets them only if that task completes. */
  private recordedIn = { task: 0, records: [] as object[] };
  /** The steps whose undo input is to be recorded. The history decides this, since a deploy may add or remove a `with`. */
  private readonly computed = new Set<string>();

  constructor(
    private readonly system: Pick<SystemActivityRunner, 'runLocal'>,
    private readonly bug: (error: unknown) => void,
  ) {}

  get unrecordedUndos(): object[] {
    return [...this.recordedInThisTask, ...this.unrecorded];
  }

  private get recordedInThisTask(): object[] {
    const task = workflowInfo().historyLength;
    if (this.recordedIn.task !== task) this.recordedIn = { task, records: [] };
    return this.recordedIn.records;
  }

  private wasRecorded(record: object): void {
    this.unrecorded.delete(record);
    this.recordedInThisTask.push(record);
  }

  /** The log buffer may drop the note of a final part's end, and a forced cancel must not miss it. */
  async recordFinal(position: string): Promise<null> {
    const record = { final: position };
    this.unrecorded.add(record);
    await this.system.runLocal('record', record);
    this.wasRecorded(record);
    return null;
  }

  restore(request: StepRequest, copy: CallCopy | undefined): void {
    if (!copy) return;
    const { input, undo, digest, isComputed } = copy;
    if (isComputed) this.computed.add(request.id);
    if (input !== undefined) restoreSent(request, { input, undo });
    else if (digest !== digestOf(request.input)) {
      const advice = 'put the change behind run.changed';
      this.bug(
        new Error(
          `the code has another input for ${request.id} than was sent, which is too large to restore: ${advice}`,
        ),
      );
    }
  }

  /** Another team's worker gives no copy back, so the workflow makes its own. */
  recordRemote(request: StepRequest): void {
    if (!patched('unwind.remote-calls-are-recorded')) return;
    const recording = this.system.runLocal('record', copyOf(request, LARGEST_RECORD)) as Promise<CallCopy>;
    recording.then((copy) => this.restore(request, copy), this.bug);
  }

  recordUndo(id: string, undo: RecordedUndo | undefined, restore: (recorded: RecordedUndo) => void): void {
    if (!this.computed.delete(id)) return;
    const { step = '', input = null, isUnsure } = undo ?? {};
    const digest = sizeOf(input) > LARGEST_RECORD ? digestOf(input) : undefined;
    const record = { id, step, input: digest ? undefined : input, digest, isUnsure };
    this.unrecorded.add(record);
    (this.system.runLocal('record', record) as Promise<typeof record>).then((recorded) => {
      this.wasRecorded(record);
      const isLost = recorded.digest !== undefined && recorded.digest !== digest;
      restore({ ...recorded, isUnsure: recorded.isUnsure || isLost || undefined });
    }, this.bug);
  }
}
