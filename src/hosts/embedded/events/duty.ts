import { messageOf } from '../../../core/failure.ts';
import type { HostSetup } from '../../backend.ts';

const FIRST_PAUSE = 250;
const LONGEST_PAUSE = 30_000;

/** Work that the scheduler's tick sets going, one piece at a time. After a failure it pauses, and logs it once. */
export class Duty {
  running: Promise<void> | undefined;
  private failure: { message: string; pause: number; until: number } | undefined;

  constructor(
    private readonly log: HostSetup['log'],
    /** Follows the error in the log. */
    private readonly consequence: string,
    /** Gives the work that is due, if there is any. */
    private readonly next: () => Promise<void> | undefined,
  ) {}

  tick(): void {
    if (this.running || performance.now() < (this.failure?.until ?? 0)) return;
    const work = this.next();
    if (work) this.running = this.finish(work);
  }

  private async finish(first: Promise<void>): Promise<void> {
    try {
      for (let work: typeof first | undefined = first; work; work = this.next()) {
        await work;
        this.failure = undefined;
      }
    } catch (error) {
      const message = `${messageOf(error)}. ${this.consequence}`;
      if (message !== this.failure?.message) this.log({ at: new Date().toISOString(), level: 'error', message });
      const pause = this.failure ? Math.min(this.failure.pause * 2, LONGEST_PAUSE) : FIRST_PAUSE;
      this.failure = { message, pause, until: performance.now() + pause };
    }
    this.running = undefined;
  }
}
