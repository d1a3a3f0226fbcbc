import { randomUUID } from 'node:crypto';
import type { Command } from 'commander';
import { EngineError } from '../../core/engine-error.ts';
import { isFinished } from '../../core/status.ts';
import { chooseWorkflow, isModule } from '../../engine/load.ts';
import type { Engine } from '../../engine/engine.ts';
import type { RunView } from '../../hosts/run-view.ts';
import { tagsIn } from '../../hosts/tags.ts';
import { carryOnCommand } from '../advice.ts';
import { commandLine, sharedFlags } from '../command-line.ts';
import { follow, interruption, progressOf } from '../follow.ts';
import { type InputOptions, readInput, withInput } from '../input.ts';
import { type CodeOptions, type HostOptions, repeated, runCommand, withCode } from '../options.ts';
import { loadCode, withEngine } from '../session.ts';

interface RunFlags extends HostOptions, CodeOptions, InputOptions {
  id?: string;
  tag?: string[];
  workflow?: string;
  virtualTime?: boolean;
  verbose?: boolean;
}

async function findRun(engine: Engine, id: string): Promise<RunView | undefined> {
  try {
    return await engine.run(id).show({ detail: 'state' });
  } catch (error) {
    if (error instanceof EngineError && error.code === 'not-found') return undefined;
    throw error;
  }
}

/** Describes a run that already exists. Otherwise the command would end or wait with no explanation. */
function describeExisting({ id, status, owned }: RunView, options: HostOptions & CodeOptions): string {
  if (isFinished(status)) return `has already ended: it is ${status}`;
  if (status === 'suspended') return `is suspended until: ${commandLine('resume', [id], sharedFlags(options))}`;
  return owned ? 'is with another process: waiting for it to end, or to take over' : `is known, and was ${status}`;
}

/** A child that is not awaited stops with this process. */
async function sayWhichChildrenAreLeft(engine: Engine, id: string, options: RunFlags): Promise<void> {
  for (const child of (await engine.run(id).show({ detail: 'state' })).children) {
    const view = child.detached ? await findRun(engine, child.id) : undefined;
    if (!view || isFinished(view.status)) continue;
    const left = `\nThe child run ${JSON.stringify(child.id)} is not awaited, and has not ended.`;
    if (options.db === ':memory:') console.error(`${left} It was only in memory, and is gone.`);
    else console.error(`${left} To carry it on:\n  ${carryOnCommand(child.id, options)}`);
  }
}

async function run(file: string, options: RunFlags): Promise<void> {
  const { id = randomUUID(), virtualTime, server } = options;
  const input = await readInput(options);
  const tags = tagsIn(options.tag);
  // A server has its own files and steps, so a workflow's name is enough.
  const isName = server !== undefined && !isModule(file) && !/[/\\]|\.(ya?ml|json)$/.test(file);
  const workflows = isName ? [] : [file, ...(options.workflows ?? [])];
  const code = await loadCode({ ...options, workflows }, server === undefined);
  const workflow = isName ? file : chooseWorkflow(code.loaded, file, options.workflow);
  const again = commandLine(
    'run',
    [file],
    [
      ...(options.workflow ? ['--workflow', workflow] : []),
      ...sharedFlags(options),
      ...['--id', id],
      ...(virtualTime ? ['--virtual-time'] : []),
    ],
  );
  const log = progressOf(id, options.verbose);
  const say = (message: string) => log({ at: new Date().toISOString(), level: 'info', message });
  const interrupted = interruption();

  process.exitCode = await withEngine(options, { code, log, create: true }, async (engine) => {
    const known = await findRun(engine, id);
    if (options.id === undefined) say(`${workflow}, with the id ${id}`);
    // A run that is carried on needs no input. If one is given, it must be the same.
    if (input || known?.workflow !== workflow) await engine.start(workflow, input?.value, { id, virtualTime, tags });
    if (known) say(`${id} ${describeExisting(known, { ...options, steps: undefined, workflows: [] })}`);
    // A repair command reads a workflow file from the database, but must be given a TypeScript module again.
    const repairOptions = isModule(file) && server === undefined ? { ...options, workflows } : options;
    const status = await follow(engine.run(id), { options: repairOptions, interrupted, again });
    if (server === undefined) await sayWhichChildrenAreLeft(engine, id, repairOptions);
    return status;
  });
}

export function addRun(program: Command): void {
  withInput(withCode(runCommand(program, 'run <file>', 'run a workflow to its end, or carry on the run with this id')))
    .option('--id <id>', "the run's id")
    .option('--tag <name=value>', 'a tag for the run (repeatable)', repeated)
    .option('--workflow <name>', 'which one, in a module that exports several')
    .option('--virtual-time', 'skip waits whenever no step is in flight')
    .option('--verbose', 'show benign failures and debug lines too')
    .action(run);
}
