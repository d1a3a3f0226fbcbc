import { SmallSet } from '../../../core/small-map.ts';
import { Unreachable } from '../../../store/store.ts';
import { ShortLivedMap } from './short-lived-map.ts';

type Look<Answer> = () => Answer | undefined | Promise<Answer | undefined>;

interface Watcher {
  look: Look<unknown>;
  resolve(answer: never): void;
  reject(error: unknown): void;
  /** The state of the run's row when it was last seen. */
  seen: string | undefined;
}

/** The callers who wait for something to become true of a run. */
export class Watchers {
  private readonly byRun = new ShortLivedMap<SmallSet<Watcher>>();

  get runs(): string[] {
    return [...this.byRun.keys()];
  }

  /**
   * Resolves with the first answer that `look` gives. It looks now, and again whenever the run may have ended, answered
   * an update or changed hands.
   */
  until<Answer>(id: string, look: Look<Answer>): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const watcher = { look, resolve, reject, seen: undefined };
      if (!this.byRun.has(id)) this.byRun.set(id, new SmallSet());
      this.byRun.get(id)!.add(watcher);
      this.check(id, watcher);
    });
  }

  changed(id: string): void {
    for (const watcher of this.byRun.get(id)?.values() ?? []) this.check(id, watcher);
  }

  /** Gives the state of the run's row, as text. Callers look again only if that is new to them. */
  seen(id: string, state: string): void {
    for (const watcher of this.byRun.get(id)?.values() ?? []) {
      if (watcher.seen === state) continue;
      watcher.seen = state;
      this.check(id, watcher);
    }
  }

  fail(id: string, error: unknown): void {
    for (const watcher of this.byRun.get(id)?.values() ?? []) this.remove(id, watcher).reject(error);
  }

  failAll(error: Error): void {
    for (const id of this.runs) this.fail(id, error);
  }

  private check(id: string, watcher: Watcher): void {
    const consider = (answer: unknown) =>
      void (answer !== undefined && this.remove(id, watcher).resolve(answer as never));
    const answer = watcher.look();
    if (answer instanceof Promise) answer.then(consider, (error: unknown) => this.lookFailed(id, watcher, error));
    else consider(answer);
  }

  /** A caller waits through an outage of the database, and looks again when the run's row is next seen. */
  private lookFailed(id: string, watcher: Watcher, error: unknown): void {
    if (error instanceof Unreachable) watcher.seen = undefined;
    else this.remove(id, watcher).reject(error);
  }

  private remove(id: string, watcher: Watcher): Watcher {
    const watchers = this.byRun.get(id);
    if (watchers?.delete(watcher) && watchers.size === 0) this.byRun.delete(id);
    return watcher;
  }
}
