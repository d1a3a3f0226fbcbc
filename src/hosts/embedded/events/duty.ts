import { messageOf } from '../../../core/failure.ts';
import type { HostSetup } from '../../backend.ts';
import { Backoff } from '../../shared/backoff.ts';

const FIRST_PAUSE = 250;
const LONGEST_PAUSE = 30_000;

/** Work that the scheduler's tick sets going, one piece at a time. After a failure it pauses, and logs it once. */
export class Duty {
  running: Promise<void> | undefined;
  private readonly backoff = new Backoff(FIRST_PAUSE, LONGEST_PAUSE);
  private loggedError: string | undefined;

  constructor(
    private readonly log: HostSetup['log'],
    /** Follows the error in the log. */
    private readonly consequence: string,
    /** Gives the work that is due, if there is any. */
    private readonly next: () => Promise<void> | undefined,
  ) {}

  tick(): void {
    if (this.running || this.backoff.isWaiting) return;
    const work = this.next();
    if (work) this.running = this.finish(work);
  }

  private async finish(first: Promise<void>): Promise<void> {
    try {
      for (let work: typeof first | undefined = first; work; work = this.next()) {
        await work;
        this.backoff.reset();
        this.loggedError = undefined;
      }
    } catch (error) {
      const message = `${messageOf(error)}. ${this.consequence}`;
      if (message !== this.loggedError) this.log({ at: new Date().toISOString(), level: 'error', message });
      this.loggedError = message;
      this.backoff.fail();
    }
    this.running = undefined;
  }
}
