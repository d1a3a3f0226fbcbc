import { randomUUID } from 'node:crypto';
import { basename, extname, resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { EngineError } from '../../core/engine-error.ts';
import { messageOf } from '../../core/failure.ts';
import { suggestion } from '../../core/suggest.ts';
import type { Engine } from '../../engine/engine.ts';
import { type Loaded, readText } from '../../engine/load.ts';
import { codeWords, hostWords } from '../advice.ts';
import { follow, interruption, progressOf } from '../follow.ts';
import { type CodeOptions, type GivenJson, type HostOptions, parseJson, runCommand, withCode } from '../options.ts';
import { commandLine } from '../print.ts';
import { loadCode, withEngine } from '../session.ts';

interface Options extends HostOptions, CodeOptions {
  input?: GivenJson;
  inputFile?: string;
  id?: string;
  workflow?: string;
  virtualTime?: boolean;
  verbose?: boolean;
}

async function readInput({ input, inputFile }: Options): Promise<GivenJson | undefined> {
  if (inputFile === undefined) return input;
  const text = await readText(inputFile);
  try {
    return { value: JSON.parse(text) };
  } catch (error) {
    throw new EngineError('invalid', `${inputFile} is not JSON: ${messageOf(error)}`);
  }
}

/** The one named, or the only one in the file, or the one named like the file. */
function chooseWorkflow({ workflows }: Loaded, file: string, wanted: string | undefined): string {
  const names = workflows.filter((workflow) => workflow.file === resolve(file)).map(({ name }) => name);
  if (names.length === 0)
    throw new EngineError('invalid', `${file} is a folder: name the file to run, and give the folder as --workflows`);
  const name = wanted ?? (names.length === 1 ? names[0]! : basename(file, extname(file)));
  if (names.includes(name)) return name;
  throw new EngineError(
    'invalid',
    wanted
      ? `${file} has no workflow ${JSON.stringify(wanted)}${suggestion(wanted, names)}`
      : `${file} has several workflows, so choose one with --workflow: ${names.join(', ')}`,
  );
}

async function isRunOf(engine: Engine, id: string, workflow: string): Promise<boolean> {
  try {
    return (await engine.run(id).show()).workflow === workflow;
  } catch (error) {
    if (error instanceof EngineError && error.code === 'not-found') return false;
    throw error;
  }
}

async function run(file: string, options: Options): Promise<void> {
  const { id = randomUUID(), virtualTime } = options;
  const input = await readInput(options);
  const code = await loadCode({ ...options, workflows: [file, ...(options.workflows ?? [])] }, true);
  const workflow = chooseWorkflow(code.loaded, file, options.workflow);
  const again = commandLine(
    'run',
    file,
    ...(options.workflow ? ['--workflow', workflow] : []),
    ...codeWords(options),
    ...hostWords(options),
    '--id',
    id,
    virtualTime && '--virtual-time',
  );
  const log = progressOf(id, options.verbose);
  const interrupted = interruption();

  process.exitCode = await withEngine(options, { code, log, create: true }, async (engine) => {
    // A run that is carried on needs no input. If one is given, it must be the same.
    const isKnown = !input && options.id !== undefined && (await isRunOf(engine, id, workflow));
    if (options.id === undefined)
      log({ at: new Date().toISOString(), level: 'info', message: `${workflow}, with the id ${id}` });
    const handle = isKnown ? engine.run(id) : await engine.start(workflow, input?.value, { id, virtualTime });
    return follow(handle, { options, interrupted, again });
  });
}

export function addRun(program: Command): void {
  withCode(runCommand(program, 'run <file>', 'run a workflow to its end, or carry on the run with this id'))
    .addOption(new Option('--input <json>', "the run's input").argParser(parseJson).conflicts('inputFile'))
    .option('--input-file <file>', "a file with the run's input, as JSON")
    .option('--id <id>', "the run's id")
    .option('--workflow <name>', 'which one, in a module that exports several')
    .option('--virtual-time', 'skip waits whenever no step is in flight')
    .option('--verbose', 'show benign failures and debug lines too')
    .action(run);
}
