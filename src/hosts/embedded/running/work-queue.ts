type Work = () => Promise<void> | void;

/** Does one piece of work at a time, in order, from a promise's continuation. */
export class WorkQueue {
  private waiting: Work[] = [];
  private working = false;

  constructor(private readonly hooks: { onEmpty(): void; onError(error: unknown): void }) {}

  get isEmpty(): boolean {
    return !this.working;
  }

  add(work: Work): void {
    this.waiting.push(work);
    if (this.working) return;
    this.working = true;
    void Promise.resolve().then(() => this.drain());
  }

  private async drain(): Promise<void> {
    while (this.waiting.length > 0) {
      for (const work of this.waiting.splice(0)) {
        try {
          await work();
        } catch (error) {
          this.hooks.onError(error);
        }
      }
    }
    this.working = false;
    this.hooks.onEmpty();
  }
}
