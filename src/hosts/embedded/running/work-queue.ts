type Work = () => Promise<void> | void;

const NOW = Promise.resolve();

/** Does one piece of work at a time, in order, from a promise's continuation. */
export class WorkQueue {
  private readonly waiting: (Work | undefined)[] = [];
  private taken = 0;

  constructor(
    private readonly onIdle: () => void,
    /** A piece of work has thrown. */
    private readonly onError: (error: unknown) => void,
  ) {}

  get isEmpty(): boolean {
    return this.waiting.length === 0;
  }

  add(work: Work): void {
    if (this.waiting.push(work) === 1) void NOW.then(this.drain);
  }

  private readonly drain = (): void => {
    const { waiting } = this;
    while (this.taken < waiting.length) {
      const work = waiting[this.taken]!;
      waiting[this.taken++] = undefined;
      try {
        const working = work();
        if (working) return void working.then(this.drain, this.failed);
      } catch (error) {
        this.onError(error);
      }
    }
    // Popping keeps the list's storage, which setting its length would not.
    for (; this.taken > 0; this.taken--) waiting.pop();
    this.onIdle();
  };

  private readonly failed = (error: unknown): void => {
    this.onError(error);
    this.drain();
  };
}
