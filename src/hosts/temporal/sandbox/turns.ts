import { condition } from '@temporalio/workflow';

/** Work for when the run has nothing else to do. */
export interface Chore {
  readonly isDue: boolean;
  perform(): void;
}

/**
 * Hands the run one thing at a time, each when it has reacted to the last in full. Left to the SDK, two completions in
 * one workflow task would be won by the branch with fewer promises in it.
 */
export class Turns<Result> {
  private readonly line: (() => void)[] = [];
  private taken = 0;
  private readonly conditions: { holds: () => boolean; resolve: () => void }[] = [];
  private end: (() => Result) | undefined;

  private get hasEnded(): boolean {
    return this.end !== undefined;
  }

  add(turn: () => void): void {
    this.line.push(turn);
  }

  /** Ahead of those in line. */
  interject(turn: () => void): void {
    this.line.splice(this.taken, 0, turn);
  }

  until(holds: () => boolean): Promise<void> {
    return new Promise((resolve) => this.conditions.push({ holds, resolve }));
  }

  /** Takes no more turns. `run` then gives what `end` does. */
  stop(end: () => Result): void {
    this.end ??= end;
  }

  /** Has `run` throw, even if it was about to stop in good order. */
  fail(error: unknown): void {
    this.end = () => {
      throw error;
    };
  }

  async run(chore: Chore): Promise<Result> {
    for (;;) {
      let turn: (() => void) | undefined;
      let isEager = true;
      // The SDK tests a condition at once, and from then on only when no promise has anything left to do.
      const next = condition(() => !isEager && (this.hasEnded || (turn = this.take(chore)) !== undefined));
      isEager = false;
      await next;
      if (this.end) return this.end();
      turn!();
    }
  }

  private take(chore: Chore): (() => void) | undefined {
    const index = this.conditions.findIndex(({ holds }) => holds());
    if (index >= 0) return this.conditions.splice(index, 1)[0]!.resolve;
    if (this.taken < this.line.length) return this.line[this.taken++];
    this.line.length = this.taken = 0;
    return chore.isDue ? () => chore.perform() : undefined;
  }
}
