import type { Command } from 'commander';
import { EngineError } from '../../core/engine-error.ts';
import { shownUrl } from '../../dsl/compile/external.ts';
import { DefinitionError, formatDiagnostic } from '../../dsl/diagnostic.ts';
import { filesAt, isModule, loadFile } from '../../engine/load.ts';
import { printable } from '../../engine/log.ts';
import { EXIT } from '../exit.ts';
import { printError } from '../print.ts';
import { loadCode } from '../session.ts';

interface ValidateFlags {
  steps?: string;
  portable?: boolean;
  fetch?: boolean;
}

async function check(
  file: string,
  isNamed: boolean,
  steps: string[] | undefined,
  { portable, fetch }: ValidateFlags,
): Promise<number> {
  const { workflows, remarks, unread = [] } = await loadFile(file, steps, { offline: !fetch });
  if (workflows.length === 0 && !isNamed) return EXIT.ok;
  if (workflows.length === 0) throw new EngineError('invalid', `${file} exports no workflow`);
  for (const remark of remarks) if (portable || remark.severity === 'warning') console.error(formatDiagnostic(remark));
  for (const url of unread) console.error(`${printable(file)}: ${shownUrl(url)} was not read: --fetch checks it too`);
  const isUnportable = portable && (isModule(file) || remarks.some(({ severity }) => severity === 'portability'));
  console.log(
    `${printable(file)}: ${isUnportable ? 'valid here, but not in other runtimes of the standard' : 'valid'}`,
  );
  return isUnportable ? EXIT.findings : EXIT.ok;
}

async function validate(paths: string[], options: ValidateFlags): Promise<void> {
  const steps = options.steps === undefined ? undefined : (await loadCode(options)).steps.names;
  let worst: number = EXIT.ok;
  const refused = (error: unknown) => {
    if (!(error instanceof DefinitionError || error instanceof EngineError)) throw error;
    if (error instanceof EngineError) printError(error.message);
    else console.error(error.message);
    return (worst = EXIT.usage);
  };
  for (const path of paths) {
    for (const file of await filesAt(path).catch((error: unknown) => (refused(error), []))) {
      const status = await check(file, file === path, steps, options).catch(refused);
      worst = Math.max(worst, status);
    }
  }
  process.exitCode = worst;
}

export function addValidate(program: Command): void {
  program
    .command('validate <files...>')
    .description('check workflows without running them')
    .option('--steps <module>', 'check the names of the steps that are called, too')
    .option('--fetch', 'read the functions and schemas that are at http: and https: URLs, too')
    .option('--portable', 'name each use of something that the standard lacks')
    .action(validate);
}
