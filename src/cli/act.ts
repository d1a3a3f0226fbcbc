import type { Command } from 'commander';
import type { RunHandle } from '../engine/run-handle.ts';
import { isFinished } from '../hosts/run-view.ts';
import { codeWords, hostWords } from './advice.ts';
import { follow, interruption, progressOf } from './follow.ts';
import { type CodeOptions, type HostOptions, runCommand, withCode } from './options.ts';
import { commandLine } from './print.ts';
import { withEngine } from './session.ts';

export interface ActionOptions extends HostOptions, CodeOptions {
  note?: string;
  wait?: boolean;
}

/** A command that acts on a run, and can stay to see the run through. */
export function actionCommand(program: Command, usage: string, description: string): Command {
  return withCode(runCommand(program, usage, description)).option(
    '--wait',
    'work on the run until it stops, as `run` does (implied by --steps and --workflows)',
  );
}

export const withNote = (command: Command): Command => command.option('--note <text>', "why, for the run's history");

/** Does `action`, then either follows the run or says who will. */
export async function act(
  id: string,
  options: ActionOptions,
  done: string,
  action: (run: RunHandle) => Promise<void>,
): Promise<void> {
  const follows = options.wait ?? codeWords(options).length > 0;
  const again = commandLine('resume', id, '--wait', ...codeWords(options), ...hostWords(options));
  await withEngine(options, { log: follows ? progressOf(id) : () => {} }, async (engine) => {
    const run = engine.run(id);
    await action(run);
    if (follows) return void (process.exitCode = await follow(run, { options, interrupted: interruption(), again }));
    const { status, owned, pending } = await run.show();
    const isLeft =
      !owned && status !== 'suspended' && (pending.length > 0 || !(isFinished(status) || status === 'blocked'));
    console.error(`${done} The run is ${status}.`);
    if (isLeft)
      console.error(
        `It goes on when a process that has its workflow is running, or with:\n  ${again} [--steps MODULE] [--workflows FILE]`,
      );
  });
}
