import { type ChildRequest, DETACHED_ENDING } from '../../../core/host.ts';
import type { Scope } from '../../../core/scope.ts';
import type { Ending, RunInfo } from '../../../core/state.ts';
import type { DrivenRun, Driver } from './driver.ts';
import { runStoreOperation } from './store-operation.ts';

/** How a run reaches other runs. Each call can be repeated after a crash. */
export interface OtherRuns {
  /** Resolves with the child's ending if that is already past. Otherwise the ending comes as a command. */
  startChild(parent: RunInfo, request: ChildRequest): Promise<Ending | undefined>;
  cancel(id: string): Promise<void>;
  /** Has the runs look at their commands. */
  wake(ids: string[]): Promise<void>;
}

export class ChildDriver implements Driver {
  private started = false;
  private cancel: 'asked' | 'sent' | undefined;
  private readonly forgetScope: () => void;

  constructor(
    private readonly run: DrivenRun,
    private readonly otherRuns: OtherRuns,
    readonly request: ChildRequest,
    scope: Scope,
  ) {
    run.waitingOnOthers.set(this, undefined);
    this.forgetScope = scope.onCancel(() =>
      run.afterReaction(() => {
        this.cancel = 'asked';
        this.advance();
      }),
    );
  }

  get dueAt(): number {
    return !this.started || this.cancel === 'asked' ? 0 : Infinity;
  }

  advance(): void {
    const { run } = this;
    if (!run.mayWork || run.busy.has(this) || this.dueAt > 0) return;
    runStoreOperation(run, this, () => this.reachChild());
  }

  pause(): void {}

  ended(ending: Ending, also?: () => void): void {
    this.forgetScope();
    this.run.deliver(this, { t: 'child-ended', id: this.request.id, ending }, also);
  }

  private async reachChild(): Promise<void> {
    if (this.started) {
      await this.otherRuns.cancel(this.request.runId);
      this.cancel = 'sent';
      return;
    }
    const ending = await this.otherRuns.startChild(this.run.info, this.request);
    this.started = true;
    if (this.request.detached) this.ended(DETACHED_ENDING);
    else if (ending) this.ended(ending);
  }
}
