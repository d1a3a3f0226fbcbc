import type { Stored } from '../../../codec/sealer.ts';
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
    const { journal, runtime } = this.run;
    journal.alsoWrite({ apply: () => runtime.store.forgetBeat(journal.row.key, this.step) });
  }

  private write(): void {
    const { unwritten, step } = this;
    const { journal, runtime } = this.run;
    this.cancelPause?.();
    this.cancelPause = this.unwritten = undefined;
    if (!unwritten) return;
    let sealed: Stored;
    journal.alsoWrite({
      prepare: async () => void (sealed = await runtime.store.sealProgress(journal.row.id, step, unwritten.progress)),
      apply: () => runtime.store.beat(journal.row.key, step, unwritten.at, sealed),
    });
    this.cancelPause = runtime.time.setTimeout(() => this.write(), LEAST_INTERVAL);
  }
}
