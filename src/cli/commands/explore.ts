import { type Command, InvalidArgumentError } from 'commander';
import { EngineError } from '../../core/engine-error.ts';
import { stringifyJson } from '../../core/json-text.ts';
import { suggestion } from '../../core/suggest.ts';
import { importModule } from '../../engine/load.ts';
import { printable } from '../../engine/log.ts';
import { DEFAULTS, type ExploreSetup, type Progress, SETUP_NAMES } from '../../verify/explore/options.ts';
import { commandLine } from '../command-line.ts';
import { EXIT } from '../exit.ts';
import { type InputOptions, readInput, withInput } from '../input.ts';
import { type CodeOptions, withCode } from '../options.ts';
import { printJson } from '../print.ts';

interface ExploreFlags extends CodeOptions, InputOptions, Record<keyof typeof DEFAULTS, number> {
  workflow?: string;
  setup?: string;
  call?: string[];
  ignore?: string[];
  replay?: string;
  json?: boolean;
}

const FIRST_PROGRESS_AFTER = 2000;

function parseCount(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number.');
}

const gather = (item: string, earlier: string[] = []) => [...earlier, item];

const gatherList = (text: string, earlier: string[] = []) => [
  ...earlier,
  ...text.split(',').map((item) => item.trim()),
];

async function readSetup(file: string | undefined): Promise<ExploreSetup> {
  const exported = file === undefined ? {} : await importModule(file);
  const setup = { ...('default' in exported ? (exported.default as object) : exported) };
  const unknown = Object.keys(setup).find((name) => !SETUP_NAMES.includes(name));
  if (unknown === undefined) return setup;
  throw new EngineError(
    'invalid',
    `${file} exports ${JSON.stringify(unknown)}, which is no part of a set-up${suggestion(unknown, SETUP_NAMES)}`,
  );
}

/** Shows progress as one updating line on a terminal, and as occasional lines in a log. */
function progressLine() {
  const { stderr } = process;
  let due = Date.now() + FIRST_PROGRESS_AFTER;
  const clear = () => void (stderr.isTTY && stderr.write('\r\x1b[K'));
  const show = ({ schedules, faults, findings }: Progress) => {
    if (Date.now() < due) return;
    due = Date.now() + (stderr.isTTY ? 200 : 5000);
    clear();
    stderr.write(
      `schedules: ${schedules.toLocaleString('en')}, faults in each: ${faults}, findings: ${findings}${stderr.isTTY ? '' : '\n'}`,
    );
  };
  return { show, clear };
}

/** The flags that must be repeated for a replay token to reproduce the same run. */
function replayFlags({ workflow, steps, workflows, setup, input, inputFile, call, runs }: ExploreFlags): string[] {
  const flags = {
    workflow,
    steps,
    workflows,
    setup,
    input: input && stringifyJson(input.value),
    'input-file': inputFile,
    call,
    runs: runs > 1 ? `${runs}` : undefined,
  };
  return Object.entries(flags).flatMap(([flag, values = []]) =>
    [values].flat().flatMap((value) => [`--${flag}`, value]),
  );
}

async function exploreFile(file: string, options: ExploreFlags): Promise<void> {
  const { workflow, workflows, call, runs, faults, maxSchedules, random, seed, replay } = options;
  const [{ explore }, { linesOf }] = await Promise.all([
    import('../../verify/explore/index.ts'),
    import('../../verify/explore/format.ts'),
  ]);
  const setup = await readSetup(options.setup);
  const input = await readInput(options);
  const progress = progressLine();
  const report = await explore(file, {
    ...setup,
    ...(input && { input: input.value, inputs: undefined }),
    ...(options.ignore && { ignore: [...(setup.ignore ?? []), ...options.ignore] }),
    ...{ workflow, workflows, call, runs, faults, maxSchedules, random, seed, replay },
    steps: options.steps === undefined ? undefined : await importModule(options.steps),
    onProgress: progress.show,
  }).finally(progress.clear);
  const replayWith = (token: string) => commandLine('explore', [file], [...replayFlags(options), '--replay', token]);
  if (options.json) printJson(report);
  else console.log(linesOf(report, replayWith).map(printable).join('\n'));
  process.exitCode = report.findings.length > 0 ? EXIT.findings : EXIT.ok;
}

export function addExplore(program: Command): void {
  const command = program.command('explore <file>').description("search a workflow's failure paths, calling nothing");
  withInput(withCode(command))
    .option('--workflow <name>', 'which one, in a module that exports several')
    .option('--setup <module>', 'a module that exports inputs, samples, fakes and the like')
    .option(
      '--runs <count>',
      "play this many side by side, on the set-up's inputs and fakes",
      parseCount,
      DEFAULTS.runs,
    )
    .option('--faults <count>', 'play every schedule with up to this many faults', parseCount, DEFAULTS.faults)
    .option('--max-schedules <count>', 'stop after this many', parseCount, DEFAULTS.maxSchedules)
    .option('--random <count>', 'how many random schedules to play beyond the bound', parseCount, DEFAULTS.random)
    .option('--seed <number>', 'for the random schedules', parseCount, DEFAULTS.seed)
    .option('--replay <token>', 'play only the schedule of this finding')
    .option('--ignore <findings>', 'leave these out, separated by commas: a rule, a task, or rule:task', gatherList)
    .option('--call <step>', 'call this step or task for real, in every schedule (repeatable)', gather)
    .option('--json', 'print the report as JSON')
    .action(exploreFile);
}
