import type { Command } from 'commander';
import type { RunHandle } from '../engine/run-handle.ts';
import { carryOnAdvice, carryOnCommand, heldAdvice, needsWorker } from './advice.ts';
import { follow, interruption, progressOf } from './follow.ts';
import { type CodeOptions, type HostOptions, runCommand, withCode } from './options.ts';
import { withEngine } from './session.ts';

export interface ActionOptions extends HostOptions, CodeOptions {
  note?: string;
  wait?: boolean;
}

/** A command that acts on a run, and can stay to see the run through. */
export function actionCommand(program: Command, usage: string, description: string): Command {
  return withCode(runCommand(program, usage, description)).option(
    '--wait',
    'work on the run until it stops, as `run` does (implied by --steps)',
  );
}

export const withNote = (command: Command): Command => command.option('--note <text>', "why, for the run's history");

/** Not implied by --workflows alone: without its steps, this process would block the run at its next call. */
export const waits = ({ wait, steps }: ActionOptions): boolean => wait ?? steps !== undefined;

/** Runs `action`. Then follows the run, or says how the run will be continued. */
export async function act(
  id: string,
  options: ActionOptions,
  done: string,
  action: (run: RunHandle) => Promise<void>,
): Promise<void> {
  const wait = waits(options);
  await withEngine(options, { log: wait ? progressOf(id) : () => {} }, async (engine) => {
    const run = engine.run(id);
    await action(run);
    // Printed before anything else can fail, so that the user does not repeat the command.
    console.error(done);
    if (!wait) return sayHowToContinue(run, options);
    const again = carryOnCommand(id, options);
    process.exitCode = await follow(run, { options, interrupted: interruption(), again });
  });
}

async function sayHowToContinue(run: RunHandle, options: ActionOptions): Promise<void> {
  const view = await run.show({ detail: 'state' });
  if (view.held) return console.error(heldAdvice(run.id, options).join('\n  '));
  // The run's owner may not have read the command yet, so the status would be stale.
  if (view.owned || options.server !== undefined) return;
  const { status, pending } = view;
  const hasWork = needsWorker(view) || status === 'suspended' || pending.length > 0;
  if (!hasWork) return console.error(`The run is ${status}.`);
  const state =
    status === 'suspended'
      ? 'The run was last seen suspended. To go on with it here:'
      : 'No process holds the run now. One that is running its workflow will take it up. If there is none:';
  console.error([state, ...carryOnAdvice(run.id, options)].join('\n  '));
}
