import { parseRecord, stringifyRecord } from '../../../core/json-text.ts';
import { CoreRun } from '../../../core/run.ts';
import type { RunState } from '../../../core/state.ts';
import { definitionOf, programOf } from '../../../dsl/program.ts';
import type { Move } from '../wire/protocol.ts';
import type { Execution } from './execution.ts';
import { TapedHost } from './tape.ts';

/**
 * Moves a run to a corrected file. Temporal can only replay a history from the file that it began with, so that runs
 * up to the workflow task with the mistake, and the corrected one is rehearsed and takes over first thing in that task.
 */
export class Mover {
  host: TapedHost;
  /** Why the last move was refused. */
  refusal: unknown;
  private readonly initial: string | undefined;

  constructor(private readonly execution: Execution) {
    this.host = new TapedHost(execution);
    this.initial = stringifyRecord(execution.carried.state);
  }

  record(act: (run: CoreRun) => void): void {
    this.host.tape.cues.push({ at: Date.now(), act });
  }

  async move({ hash, program }: Move): Promise<void> {
    const { execution, initial } = this;
    const host = new TapedHost(execution, this.host.tape);
    let run;
    try {
      const definition = definitionOf(hash, program);
      const state = initial === undefined ? undefined : parseRecord<RunState>(initial);
      run = new CoreRun(host, { ...execution.run.info, definition: hash }, programOf(definition), state);
      await host.rehearse(run, () => new Promise((resolve) => execution.turns.interject(resolve)));
      const lost = run.state.undos.find(
        ({ work }) => 'pointer' in work && !work.origin && !definition.undos.has(work.pointer),
      );
      if (lost) throw new Error(`the run has an undo for ${lost.task}, and the file has none there`);
    } catch (error) {
      this.refusal = error;
      return;
    }
    Object.assign(this, { host, refusal: undefined });
    execution.run = run;
    execution.carried.program = program;
    execution.events.resubscribe();
    host.takeOver();
  }
}
