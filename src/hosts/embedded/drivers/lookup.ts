import type { Lookup } from '../../../core/host.ts';
import type { Json } from '../../../core/json.ts';
import { readSegment, replayCopy } from '../running/reading.ts';
import type { DrivenRun, Driver } from './driver.ts';
import { runStoreOperation } from './store-operation.ts';

/** Looks up what the database remembers and the run does not. */
export class LookupDriver implements Driver {
  readonly dueAt = 0;
  private answered = false;

  constructor(
    private readonly run: DrivenRun,
    private readonly id: string,
    private readonly lookup: Lookup,
  ) {}

  advance(): void {
    const { run, id } = this;
    if (this.answered || run.busy.has(this) || run.isStopping) return;
    runStoreOperation(run, this, async () => {
      run.deliver(this, { t: 'answer', id, answer: await this.lookUp() });
      this.answered = true;
    });
  }

  pause(): void {}

  private async lookUp(): Promise<Json> {
    const { lookup } = this;
    const { runtime, journal, info } = this.run;
    if (lookup.kind === 'key') return runtime.committer.apply({ kind: 'change-key', change: lookup.change });
    // The note of the part's end was recorded with this question.
    if (lookup.kind === 'final') return null;
    if (lookup.kind === 'undo') return this.undoFromCode(lookup.keySeed, lookup.output);
    if (lookup.kind === 'definition') return runtime.definitions.read(lookup.hash);
    return (await readSegment(
      runtime.records,
      { key: journal.key!, id: info.id },
      lookup.reference,
    )) as unknown as Json;
  }

  /** Null if this process lacks the code, or if that can no longer say. The undo is then left to the operator. */
  private async undoFromCode(keySeed: string, output: Json): Promise<Json> {
    const { runtime, info } = this.run;
    const workflow = runtime.workflows.get(info.workflow);
    if (!workflow || workflow.pinned) return null;
    const program = runtime.crashGuard.safeProgram(info, workflow.program);
    const row = await runtime.records.find(info.id);
    const { container, run } = (await replayCopy(runtime.records, row, program)).execution;
    return container!.read(() => run.undoAfterDoubt(keySeed, output));
  }
}
