import { existsSync } from 'node:fs';
import { appendFile, cp, readFile, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import type { Command } from 'commander';
import { EngineError } from '../../core/engine-error.ts';
import { messageOf } from '../../core/failure.ts';
import { printable } from '../../engine/log.ts';
import { DEFAULT_DATABASE } from '../../engine/open.ts';
import { packageFile } from '../../steps/package-files.ts';

const PACKAGE = dirname(packageFile('package.json'));

interface Template {
  folder: string;
  workflow: string;
  steps: string;
  others: string[];
  ignored: string[];
  /** The commands that install what it needs beside this package. */
  installs: string[];
  test: string;
}

const YAML: Template = {
  folder: 'templates',
  workflow: 'workflows/order.yaml',
  steps: 'steps.mjs',
  others: ['order.test.mjs'],
  ignored: [],
  installs: [],
  test: 'node --test',
};

const TYPESCRIPT: Template = {
  folder: 'templates/typescript',
  workflow: 'workflows/order.ts',
  steps: 'steps.ts',
  others: ['order.test.ts', 'tsconfig.json'],
  ignored: ['dist/'],
  installs: ['npm install zod', 'npm install --save-dev typescript @types/node'],
  // Node 20 runs no TypeScript, and no Node checks its types.
  test: 'npx tsc && node --test dist/order.test.js',
};

const filesOf = ({ workflow, steps, others }: Template) => [workflow, steps, ...others];

/** Not among the templates, since npm leaves a file named .gitignore out of a package. */
const IGNORED = ['node_modules/', '.env', `${DEFAULT_DATABASE}*`];

function isInstalledIn(folder: string): boolean {
  const places = createRequire(resolve(folder, 'steps.mjs')).resolve.paths('unwind') ?? [];
  return places.some((place) => existsSync(join(place, 'unwind')));
}

/** Adds the lines that the folder's .gitignore lacks, and says whether there were any. */
async function ignore(folder: string, patterns: string[]): Promise<boolean> {
  const file = join(folder, '.gitignore');
  const text = existsSync(file) ? await readFile(file, 'utf8') : '';
  const lines = text.split('\n').map((line) => line.trim().replace(/\/$/, ''));
  const missing = patterns.filter((pattern) => !lines.includes(pattern.replace(/\/$/, '')));
  if (missing.length > 0) await appendFile(file, `${/[^\n]$/.test(text) ? '\n' : ''}${missing.join('\n')}\n`);
  return missing.length > 0;
}

async function write(folder: string, template: Template): Promise<string[]> {
  const files = filesOf(template);
  for (const file of files) await cp(join(PACKAGE, template.folder, file), join(folder, file));
  const written = (await ignore(folder, [...IGNORED, ...template.ignored])) ? [...files, '.gitignore'] : files;
  if (existsSync(join(folder, 'package.json'))) return written;
  const manifest = { private: true, type: 'module', scripts: { test: template.test } };
  await writeFile(join(folder, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  return [...written, 'package.json'];
}

async function init(folder = '.', { typescript }: { typescript?: boolean }): Promise<void> {
  const template = typescript ? TYPESCRIPT : YAML;
  const taken = filesOf(template)
    .map((file) => join(folder, file))
    .find(existsSync);
  if (taken)
    throw new EngineError('conflict', `${taken} is already there, so nothing was written: name another folder`);
  const written = await write(folder, template).catch((cause: unknown) => {
    throw new EngineError('invalid', `cannot write to ${folder}: ${messageOf(cause)}`, { cause });
  });
  const commands = [
    ...(isInstalledIn(folder) ? [] : [`npm install ${JSON.stringify(PACKAGE)}`]),
    ...template.installs,
    `npx unwind run ${template.workflow} --steps ${template.steps} --input '{"cents":900,"address":"nowhere"}'`,
    template.test,
  ];
  console.log(printable(`Wrote ${written.join(', ')}. Next, in ${resolve(folder)}:`));
  for (const command of commands) console.log(`  ${printable(command)}`);
}

export function addInit(program: Command): void {
  program
    .command('init [folder]')
    .description('write a small project: a workflow, its steps and a test')
    .option('--typescript', 'write them in TypeScript, in place of YAML and JavaScript')
    .action(init);
}
