import type { CoreRun } from '../../../core/run.ts';
import type { ResumeState } from '../wire/protocol.ts';

/** What the parts of a `SandboxHost` may read of their run. A `move` replaces `run` and `program`, so never keep them. */
export interface HostedRun {
  readonly run: CoreRun;
  readonly program: ResumeState['program'];
  readonly isSuspended: boolean;
  /** The run has ended, and this workflow is the repair workflow that holds its incidents. */
  readonly isRepair: boolean;
  /** Blocks the run. */
  bug(error: unknown): Promise<never>;
}
