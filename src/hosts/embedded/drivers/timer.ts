import type { DrivenRun, Driver } from './driver.ts';

export class TimerDriver implements Driver {
  private disarm: (() => void) | undefined;

  constructor(
    private readonly run: DrivenRun,
    private readonly id: string,
    readonly dueAt: number,
  ) {}

  advance(): void {
    if (this.run.mayWork) this.disarm ??= this.run.clock.at(this.dueAt, () => this.fire());
  }

  pause(): void {
    this.disarm?.();
    this.disarm = undefined;
  }

  private fire(): void {
    this.pause();
    const { run, id } = this;
    const deliver = () => run.deliver(this, { t: 'fired', id });
    // An event that came early was in time, however short the timeout and however long the search.
    if (run.searchForEvents) void run.searchForEvents.then(() => run.mayWork && deliver());
    else deliver();
  }
}
