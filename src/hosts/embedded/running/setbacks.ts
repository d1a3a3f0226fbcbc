import { messageOf } from '../../../core/failure.ts';
import type { HostSetup } from '../../backend.ts';
import { Backoff } from '../../shared/backoff.ts';

const FIRST_PAUSE = 100;
const LONGEST_PAUSE = 30_000;

/** The runs whose data could not be read, which may be for a moment, as when a key service is down, or for good. */
export class Setbacks {
  private readonly byRun = new Map<string, Backoff>();

  constructor(private readonly log: HostSetup['log']) {}

  get runs(): string[] {
    return [...this.byRun.keys()];
  }

  add(run: string, error: unknown): void {
    const backoff = this.byRun.get(run) ?? new Backoff(FIRST_PAUSE, LONGEST_PAUSE);
    if (!backoff.isFailing) this.log({ at: new Date().toISOString(), level: 'error', run, message: messageOf(error) });
    backoff.fail();
    this.byRun.set(run, backoff);
  }

  clear(run: string): void {
    this.byRun.delete(run);
  }

  isPaused(run: string): boolean {
    return this.byRun.get(run)?.isWaiting ?? false;
  }
}
