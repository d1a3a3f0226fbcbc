import { setTimeout as sleep } from 'node:timers/promises';
import { RequestError } from './problems.ts';

const COUNT_CACHE_TIME = 250;
/** On Temporal, a count reads every open run. A slow count is cached for this many times as long as it took. */
const SLOW_COUNT_FACTOR = 4;
/** How long a start waits for a new count, if the previous count leaves room. */
const COUNT_WAIT = 50;

/** A limit on the number of runs. Between two counts, every admitted run is assumed to be still there. */
export class RunLimit {
  private admitted = 0;
  /** `admitted + correction` is an upper bound on the number of runs. */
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
      this.countingBriefly = Promise.race([this.counting.catch(() => {}), sleep(COUNT_WAIT)]);
    }
    await this.countingBriefly;
    if (this.isFull()) await this.counting;
    if (this.isFull())
      throw new RequestError('overloaded', `the limit of ${this.most} ${this.reason} is reached: nothing was started`);
    this.admitted++;
  }

  private isFull(): boolean {
    return this.admitted + this.correction >= this.most;
  }

  private async recount(starting: number): Promise<void> {
    const [began, stored] = [performance.now(), this.admitted - starting];
    let cacheTime = 0;
    this.staleAt = Infinity;
    try {
      this.correction = (await this.count()) - stored;
      cacheTime = (performance.now() - began) * SLOW_COUNT_FACTOR;
    } finally {
      this.staleAt = performance.now() + Math.max(COUNT_CACHE_TIME, cacheTime);
    }
  }
}
