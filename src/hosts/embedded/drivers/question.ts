import type { Lookup } from '../../../core/host.ts';
import type { Json } from '../../../core/json.ts';
import { replayCopy } from '../running/reading.ts';
import type { DrivenRun, Driver } from './driver.ts';
import { runErrand } from './errand.ts';

/** Looks up what the database remembers and the run does not. */
export class QuestionDriver implements Driver {
  readonly dueAt = 0;
  private answered = false;

  constructor(
    private readonly run: DrivenRun,
    private readonly id: string,
    private readonly question: Lookup,
  ) {}

  advance(): void {
    const { run, id } = this;
    if (this.answered || run.busy.has(this) || run.isStopping) return;
    runErrand(run, this, async () => {
      run.deliver(this, { t: 'answer', id, answer: await this.lookUp() });
      this.answered = true;
    });
  }

  pause(): void {}

  private async lookUp(): Promise<Json> {
    const { question } = this;
    const { store, committer } = this.run.runtime;
    if (question.kind === 'key') return committer.write(() => store.businessKeys.change(question.change));
    if (question.kind === 'undo') return this.undoFromCode(question.keySeed, question.output);
    if (question.kind === 'definition') return store.definitions.read(question.hash);
    const { row, last } = question.reference as { row: number; last: number };
    const { entries } = await store.history(this.run.journal.row, { from: row, to: row });
    const segments = entries.filter((entry) => entry.t === 'segment');
    return segments.find(({ undos }) => undos.at(-1)!.order === last)!.undos as unknown as Json;
  }

  /** Null if this process lacks the code, or if that can no longer say. The undo is then left to the operator. */
  private async undoFromCode(keySeed: string, output: Json): Promise<Json> {
    const { runtime, info, journal } = this.run;
    const workflow = runtime.workflows.get(info.workflow);
    if (!workflow || workflow.pinned) return null;
    const program = runtime.crashGuard.safeProgram(info, workflow.program);
    const { container, run } = (await replayCopy(runtime.store, journal.row, program)).execution;
    return container!.read(() => run.undoAfterDoubt(keySeed, output));
  }
}
