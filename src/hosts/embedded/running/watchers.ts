import { SmallSet } from '../../../core/small-map.ts';
import { PassingMap } from './passing-map.ts';

type Look<Answer> = () => Answer | undefined | Promise<Answer | undefined>;

class Watcher<Answer = unknown> {
  readonly answer: Promise<Answer>;
  private resolve!: (answer: never) => void;
  private reject!: (error: unknown) => void;

  constructor(
    private readonly look: Look<Answer>,
    private readonly onEnd: () => void,
  ) {
    this.answer = new Promise((resolve, reject) => ((this.resolve = resolve), (this.reject = reject)));
  }

  check(): void {
    try {
      const answer = this.look();
      if (!(answer instanceof Promise)) return this.consider(answer);
      answer.then(
        (later) => this.consider(later),
        (error) => this.fail(error),
      );
    } catch (error) {
      this.fail(error);
    }
  }

  fail(error: unknown): void {
    this.onEnd();
    this.reject(error);
  }

  private consider(answer: Answer | undefined): void {
    if (answer === undefined) return;
    this.onEnd();
    this.resolve(answer as never);
  }
}

/** Those who wait for something to become true of a run. */
export class Watchers {
  private readonly byRun = new PassingMap<SmallSet<Watcher>>();

  get runs(): string[] {
    return [...this.byRun.keys()];
  }

  /**
   * Resolves with the first answer that `look` gives. It looks now, and again whenever the run may have ended, answered
   * an update or changed hands.
   */
  until<Answer>(id: string, look: Look<Answer>): Promise<Answer> {
    const watchers = this.byRun.get(id) ?? new SmallSet();
    this.byRun.set(id, watchers);
    const watcher: Watcher<Answer> = new Watcher(look, () => {
      if (watchers.delete(watcher) && watchers.size === 0) this.byRun.delete(id);
    });
    watchers.add(watcher);
    watcher.check();
    return watcher.answer;
  }

  changed(id: string): void {
    for (const watcher of this.byRun.get(id)?.values() ?? []) watcher.check();
  }

  fail(id: string, error: unknown): void {
    for (const watcher of this.byRun.get(id)?.values() ?? []) watcher.fail(error);
  }
}
