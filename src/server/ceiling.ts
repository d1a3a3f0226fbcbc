import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from './problems.ts';

const COUNT_IS_GOOD_FOR = 250;
/** On Temporal, a count reads every open run. One that is slow is good for this many times as long as it took. */
const REST_PER_COUNT = 4;
/** How long a count can hold up starts for which the last one leaves room. */
const PATIENCE = 50;

/** A limit on a number of runs. Between two counts, each run that was let in is taken to be still there. */
export class Ceiling {
  private admitted = 0;
  /** Added to `admitted`, it gives the most runs that there can be. */
  private correction = Infinity;
  private staleAt = 0;
  private counting: Promise<void> | undefined;
  private countingBriefly: Promise<void> | undefined;

  constructor(
    private readonly count: () => Promise<number>,
    private readonly most: number,
    private readonly reason: string,
  ) {}

  /** `starting` runs have been let in, and are not yet stored. */
  async admit(starting: number): Promise<void> {
    if (performance.now() >= this.staleAt) {
      this.counting = this.recount(starting);
      this.countingBriefly = Promise.race([this.counting.catch(() => {}), sleep(PATIENCE)]);
    }
    await this.countingBriefly;
    if (this.isFull()) await this.counting;
    if (this.isFull())
      throw new Refusal('overloaded', `the limit of ${this.most} ${this.reason} is reached: nothing was started`);
    this.admitted++;
  }

  private isFull(): boolean {
    return this.admitted + this.correction >= this.most;
  }

  private async recount(starting: number): Promise<void> {
    const [began, stored] = [performance.now(), this.admitted - starting];
    let rest = 0;
    this.staleAt = Infinity;
    try {
      this.correction = (await this.count()) - stored;
      rest = (performance.now() - began) * REST_PER_COUNT;
    } finally {
      this.staleAt = performance.now() + Math.max(COUNT_IS_GOOD_FOR, rest);
    }
  }
}
