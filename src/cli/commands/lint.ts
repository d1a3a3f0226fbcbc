import { type Command, InvalidArgumentError, Option } from 'commander';
import { EngineError } from '../../core/engine-error.ts';
import { suggestion } from '../../core/suggest.ts';
import { DefinitionError } from '../../dsl/diagnostic.ts';
import { filesAt } from '../../engine/load.ts';
import { printable } from '../../engine/log.ts';
import { counted } from '../../verify/counted.ts';
import type { LintFinding, Unread } from '../../verify/lint/finding.ts';
import { distinct, lintFile } from '../../verify/lint/index.ts';
import { isRule, type RuleName, RULES } from '../../verify/lint/rules.ts';
import { toSarif } from '../../verify/lint/sarif.ts';
import { EXIT } from '../exit.ts';
import { paint, printError, printJson } from '../print.ts';
import { loadCode } from '../session.ts';

interface LintFlags {
  steps?: string;
  json?: boolean;
  sarif?: boolean;
  strict?: boolean;
  ignore?: RuleName[];
}

const STYLES = { error: 'red', warning: 'yellow', note: 'cyan' } as const;

function parseRules(text: string, earlier: RuleName[] = []): RuleName[] {
  const names = text.split(',').map((name) => name.trim());
  const unknown = names.find((name) => !isRule(name));
  if (unknown === undefined) return [...earlier, ...(names as RuleName[])];
  throw new InvalidArgumentError(
    `There is no rule ${JSON.stringify(unknown)}${suggestion(unknown, Object.keys(RULES))}`,
  );
}

const describeUnread = ({ file, line, column, message }: Unread) =>
  printable(`${line === undefined ? file : `${file}:${line}:${column}`}: ${message}`);

const unreadList = (unread: string[]) => ['Not read:', ...unread].join('\n  ');

function printText(findings: LintFinding[], unread: string[], files: number): void {
  for (const { file, line, column, severity, message, rule, reason, fix } of findings) {
    const place = `${printable(file)}:${line}:${column}`;
    console.log(`${place}: ${paint(STYLES[severity], severity)}: ${printable(message)} ${paint('dim', `[${rule}]`)}`);
    console.log(`  ${reason}\n  Fix: ${fix}\n`);
  }
  if (unread.length > 0) console.log(`${unreadList(unread)}\n`);
  if (files === 0) return;
  console.log(`${counted(findings.length, 'finding').replace(/^0/, 'No')} in ${counted(files, 'file')}.`);
  if (findings.length > 0) console.log('To accept one, put the comment "lint-ignore RULE" on its line or above it.');
}

async function lint(paths: string[], { json, sarif, ...options }: LintFlags): Promise<void> {
  const steps = options.steps === undefined ? undefined : (await loadCode(options)).steps;
  const problems: string[] = [];
  const refused = (error: unknown): undefined => {
    if (error instanceof EngineError) printError(error.message);
    else if (error instanceof DefinitionError) console.error(error.message);
    else throw error;
    problems.push(error.message);
  };
  const files = new Set<string>();
  for (const path of paths) {
    const found = await filesAt(path).catch(refused);
    if (found?.length === 0) refused(new EngineError('invalid', `${path} holds no workflow file or module`));
    for (const file of found ?? []) files.add(file);
  }
  const checked = [];
  const left = new Set<string>();
  const onUnread = (one: Unread) => left.add(describeUnread(one));
  for (const file of files) checked.push(await lintFile(file, { ...options, steps, onUnread }).catch(refused));
  const findings = distinct(checked.flatMap((found) => found ?? []));
  const unread = [...left];

  if (sarif) printJson(toSarif(findings, problems, unread));
  else if (json) printJson(findings);
  else printText(findings, unread, checked.filter(Boolean).length);
  if (json && unread.length > 0) console.error(unreadList(unread));
  process.exitCode = problems.length > 0 ? EXIT.usage : findings.length > 0 ? EXIT.findings : EXIT.ok;
}

export function addLint(program: Command): void {
  program
    .command('lint <files...>')
    .description('find mistakes in how workflows and steps handle failure')
    .option('--steps <module>', "take the steps' default policies into account")
    .option('--strict', 'report notes too')
    .option('--ignore <rules>', 'rules to leave out, separated by commas (repeatable)', parseRules)
    .option('--json', 'print the findings as JSON')
    .addOption(new Option('--sarif', 'print the findings as SARIF 2.1.0').conflicts('json'))
    .action(lint);
}
