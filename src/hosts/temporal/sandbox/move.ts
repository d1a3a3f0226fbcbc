import type { Host } from '../../../core/host.ts';
import { parseRecord, stringifyRecord } from '../../../core/json-text.ts';
import { CoreRun } from '../../../core/run.ts';
import type { RunInfo, RunState } from '../../../core/state.ts';
import { definitionOf, programOf } from '../../../dsl/program.ts';
import type { Move } from '../wire/protocol.ts';
import type { InputQueue } from './input-queue.ts';
import { RecordingHost, type RunHistory } from './recording-host.ts';

/**
 * Moves a run to a corrected file. Temporal can replay a history only with the file that the run began with. So that file
 * runs up to the workflow task with the mistake, and at the start of that task the corrected file is replayed against a
 * history in memory and takes over.
 */
export class RunMover {
  /** The host for the run's first `CoreRun`. */
  readonly host: Host;
  private readonly history: RunHistory = { pending: new Set(), inputs: [] };
  private readonly initialState: string | undefined;
  private lastError: unknown;

  constructor(
    private readonly live: Host,
    private readonly queue: Pick<InputQueue, 'addFirst'>,
    state: RunState | undefined,
  ) {
    this.host = new RecordingHost(live, this.history);
    this.initialState = stringifyRecord(state);
  }

  /** Why the last move was refused, if it was. */
  get refusal(): unknown {
    return this.lastError;
  }

  record(act: (run: CoreRun) => void): void {
    this.history.inputs.push({ at: this.live.now(), act });
  }

  /** Calls `adopt` with the corrected run just before that takes over, unless the move is refused. */
  async move({ hash, program }: Move, info: RunInfo, adopt: (run: CoreRun) => void): Promise<void> {
    const { initialState } = this;
    const host = new RecordingHost(this.live, this.history);
    let run;
    try {
      const definition = definitionOf(hash, program);
      const state = initialState === undefined ? undefined : parseRecord<RunState>(initialState);
      run = new CoreRun(host, { ...info, definition: hash }, programOf(definition), state);
      await host.replay(run, () => new Promise((resolve) => this.queue.addFirst(resolve)));
      const lost = run.state.undos.find(
        ({ work }) => 'pointer' in work && !work.origin && !definition.undos.has(work.pointer),
      );
      if (lost) throw new Error(`the run has an undo for ${lost.task}, and the file has none there`);
    } catch (error) {
      this.lastError = error;
      return;
    }
    this.lastError = undefined;
    adopt(run);
    host.takeOver();
  }
}
