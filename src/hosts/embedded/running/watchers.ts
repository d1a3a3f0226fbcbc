interface Watcher {
  check(): void;
  reject(error: unknown): void;
}

/** Those who wait for something to become true of a run. */
export class Watchers {
  private readonly byRun = new Map<string, Set<Watcher>>();

  get runs(): string[] {
    return [...this.byRun.keys()];
  }

  /** Resolves with the first answer that `look` gives. It looks now, and again whenever the run may have changed. */
  until<Answer>(id: string, look: () => Answer | undefined | Promise<Answer | undefined>): Promise<Answer> {
    const watchers = this.byRun.get(id) ?? new Set();
    this.byRun.set(id, watchers);
    return new Promise((resolve, reject) => {
      const end = () => {
        if (watchers.delete(watcher) && watchers.size === 0) this.byRun.delete(id);
      };
      const consider = (answer: Answer | undefined) => {
        if (answer === undefined) return;
        end();
        resolve(answer);
      };
      const watcher: Watcher = {
        reject: (error) => (end(), reject(error)),
        check() {
          try {
            const answer = look();
            if (answer instanceof Promise) answer.then(consider, (error) => watcher.reject(error));
            else consider(answer);
          } catch (error) {
            watcher.reject(error);
          }
        },
      };
      watchers.add(watcher);
      watcher.check();
    });
  }

  changed(id: string): void {
    for (const watcher of this.byRun.get(id) ?? []) watcher.check();
  }

  fail(id: string, error: unknown): void {
    for (const watcher of this.byRun.get(id) ?? []) watcher.reject(error);
  }
}
