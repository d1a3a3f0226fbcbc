import { condition } from '@temporalio/workflow';

/** Work for when the queue is empty. */
export interface IdleTask {
  readonly isDue: boolean;
  flush(): void;
}

/**
 * Hands the run one input at a time, each after it has reacted to the last in full. Left to the SDK, a race between two
 * completions in one workflow task would be won by the branch with fewer promises in it.
 */
export class InputQueue {
  private readonly inputs: (() => void)[] = [];
  private taken = 0;
  private readonly conditions: { holds: () => boolean; resolve: () => void }[] = [];
  private end: (() => unknown) | undefined;

  add(deliver: () => void): void {
    this.inputs.push(deliver);
  }

  addFirst(deliver: () => void): void {
    this.inputs.splice(this.taken, 0, deliver);
  }

  until(holds: () => boolean): Promise<void> {
    return new Promise((resolve) => this.conditions.push({ holds, resolve }));
  }

  /** Delivers no more inputs. `run` then resolves with the result of `end`. */
  stop(end: () => unknown): void {
    this.end ??= end;
  }

  /** Makes `run` throw, even after a call of `stop`. */
  fail(error: unknown): void {
    this.end = () => {
      throw error;
    };
  }

  async run(idleTask: IdleTask): Promise<unknown> {
    for (;;) {
      let deliver: (() => void) | undefined;
      let isEager = true;
      // The SDK tests a condition at once, and from then on only when the microtask queue is empty.
      const next = condition(
        () => !isEager && (this.end !== undefined || (deliver = this.take(idleTask)) !== undefined),
      );
      isEager = false;
      await next;
      if (this.end) return this.end();
      deliver!();
    }
  }

  private take(idleTask: IdleTask): (() => void) | undefined {
    const index = this.conditions.findIndex(({ holds }) => holds());
    if (index >= 0) return this.conditions.splice(index, 1)[0]!.resolve;
    if (this.taken < this.inputs.length) return this.inputs[this.taken++];
    this.inputs.length = this.taken = 0;
    return idleTask.isDue ? () => idleTask.flush() : undefined;
  }
}
