import type { Question } from '../../../core/host.ts';
import type { Json } from '../../../core/json.ts';
import type { DrivenRun, Driver } from './driver.ts';
import { runErrand } from './errand.ts';

/** Looks up what the database remembers and the run does not. */
export class QuestionDriver implements Driver {
  readonly dueAt = 0;
  private answered = false;

  constructor(
    private readonly run: DrivenRun,
    private readonly id: string,
    private readonly question: Question,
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
    const { store } = this.run.runtime;
    if (question.kind === 'times-undone') return store.timesUndone(question.key);
    if (question.kind === 'definition') return store.definitions.read(question.hash);
    const { row, last } = question.reference as { row: number; last: number };
    const { entries } = await store.history(this.run.journal.row, { from: row, to: row });
    const segments = entries.filter((entry) => entry.t === 'segment');
    return segments.find(({ undos }) => undos.at(-1)!.order === last)!.undos as unknown as Json;
  }
}
