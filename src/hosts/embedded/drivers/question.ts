import type { Question } from '../../../core/host.ts';
import type { Json } from '../../../core/json.ts';
import type { DrivenRun, Driver } from './driver.ts';

/** Looks up what the database remembers and the run does not. */
export class QuestionDriver implements Driver {
  readonly dueAt = 0;

  constructor(
    private readonly run: DrivenRun,
    private readonly id: string,
    private readonly question: Question,
  ) {}

  advance(): void {
    const { run, id } = this;
    if (run.busy.has(this)) return;
    run.busy.add(this);
    // The answer may depend on what this run has just written.
    run.journal.after(() => {
      void this.lookUp()
        .finally(() => run.busy.delete(this))
        .then(
          (answer) => run.deliver(this, { t: 'answer', id, answer }),
          (error) => run.halt(error),
        );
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
