import { messageOf } from '../../../core/failure.ts';
import type { HostSetup } from '../../backend.ts';

const FIRST_PAUSE = 100;
const LONGEST_PAUSE = 30_000;

/** The runs whose data could not be read, which may be for a moment, as when a key service is down, or for good. */
export class Setbacks {
  private readonly byRun = new Map<string, { pause: number; until: number }>();

  constructor(private readonly log: HostSetup['log']) {}

  get runs(): string[] {
    return [...this.byRun.keys()];
  }

  add(run: string, error: unknown): void {
    const before = this.byRun.get(run);
    if (!before) this.log({ at: new Date().toISOString(), level: 'error', run, message: messageOf(error) });
    const pause = before ? Math.min(before.pause * 2, LONGEST_PAUSE) : FIRST_PAUSE;
    this.byRun.set(run, { pause, until: Date.now() + pause });
  }

  clear(run: string): void {
    this.byRun.delete(run);
  }

  isPaused(run: string): boolean {
    return (this.byRun.get(run)?.until ?? 0) > Date.now();
  }
}
