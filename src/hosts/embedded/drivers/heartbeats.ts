import type { Json } from '../../../core/json.ts';
import type { DrivenRun } from './driver.ts';

const LEAST_INTERVAL = 500;

/** Stores a step's latest heartbeat, for `show` and for the attempt that follows a crash. */
export class Heartbeats {
  private cancelPause: (() => void) | undefined;
  private unwritten: { at: number; progress: Json | undefined } | undefined;

  constructor(
    private readonly run: DrivenRun,
    private readonly step: string,
  ) {}

  beat(progress: Json | undefined): void {
    this.unwritten = { at: this.run.clock.now(), progress };
    if (!this.cancelPause) this.write();
  }

  /** Writes what is left, when an attempt ends. */
  flush(): void {
    this.write();
    this.cancelPause?.();
    this.cancelPause = undefined;
  }

  forget(): void {
    this.run.journal.addEffect({ kind: 'forget-heartbeat', step: this.step });
  }

  private write(): void {
    const { unwritten, step } = this;
    const { journal, runtime, info } = this.run;
    this.cancelPause?.();
    this.cancelPause = this.unwritten = undefined;
    if (!unwritten) return;
    journal.addEffect(async () => {
      const progress = await runtime.records.sealProgress(info.id, step, unwritten.progress);
      return { kind: 'heartbeat', step, at: unwritten.at, progress };
    });
    this.cancelPause = runtime.time.setTimeout(() => this.write(), LEAST_INTERVAL);
  }
}
