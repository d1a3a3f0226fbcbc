import { EngineError } from '../../../core/engine-error.ts';
import { messageOf } from '../../../core/failure.ts';
import type { Agenda } from '../../../store/rows.ts';
import type { HostSetup } from '../../backend.ts';
import { Backoff } from '../../shared/backoff.ts';

const FIRST_PAUSE = 250;
const LONGEST_PAUSE = 30_000;

export interface BackgroundWork {
  /** Whether there may be anything to do. It is asked at every tick, so it reads nothing. */
  isDue(agenda: Agenda): boolean;
  /** Does one piece of the work. Resolves with false if there was none. */
  step(): Promise<boolean>;
}

/** Does background work, one piece at a time, until none is left. After a failure it backs off, and logs that once. */
export class BackgroundTask {
  private current: Promise<void> | undefined;
  private readonly backoff = new Backoff(FIRST_PAUSE, LONGEST_PAUSE);
  private loggedError: string | undefined;
  private isStopped = false;

  constructor(
    private readonly work: BackgroundWork,
    private readonly log: HostSetup['log'],
    /** Follows the error in the log. */
    private readonly consequence: string,
  ) {}

  get running(): Promise<void> | undefined {
    return this.current;
  }

  tick(agenda: Agenda): void {
    if (this.work.isDue(agenda)) this.start();
  }

  start(): void {
    if (!this.isStopped && !this.backoff.isWaiting)
      this.current ??= this.run().finally(() => (this.current = undefined));
  }

  /** The piece that is under way is finished. */
  stop(): void {
    this.isStopped = true;
  }

  private async run(): Promise<void> {
    try {
      while (!this.isStopped && (await this.work.step())) {
        this.backoff.reset();
        this.loggedError = undefined;
      }
    } catch (error) {
      // An engine that is closing refuses to start runs. The work stays in the store for the next, so nothing is wrong.
      if (this.isStopped && error instanceof EngineError && error.code === 'unavailable') return;
      const message = `${messageOf(error)}. ${this.consequence}`;
      if (message !== this.loggedError) this.log({ at: new Date().toISOString(), level: 'error', message });
      this.loggedError = message;
      this.backoff.fail();
    }
  }
}
