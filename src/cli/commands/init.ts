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
const FILES = ['workflows/order.yaml', 'steps.mjs', 'order.test.mjs'];
/** Not among the templates, since npm leaves a file named .gitignore out of a package. */
const IGNORED = ['node_modules/', '.env', `${DEFAULT_DATABASE}*`];

function isInstalledIn(folder: string): boolean {
  const places = createRequire(resolve(folder, 'steps.mjs')).resolve.paths('unwind') ?? [];
  return places.some((place) => existsSync(join(place, 'unwind')));
}

/** Adds the lines that the folder's .gitignore lacks, and says whether there were any. */
async function ignore(folder: string): Promise<boolean> {
  const file = join(folder, '.gitignore');
  const text = existsSync(file) ? await readFile(file, 'utf8') : '';
  const lines = text.split('\n').map((line) => line.trim().replace(/\/$/, ''));
  const missing = IGNORED.filter((pattern) => !lines.includes(pattern.replace(/\/$/, '')));
  if (missing.length > 0) await appendFile(file, `${/[^\n]$/.test(text) ? '\n' : ''}${missing.join('\n')}\n`);
  return missing.length > 0;
}

async function write(folder: string): Promise<string[]> {
  for (const file of FILES) await cp(join(PACKAGE, 'templates', file), join(folder, file));
  const written = (await ignore(folder)) ? [...FILES, '.gitignore'] : FILES;
  if (existsSync(join(folder, 'package.json'))) return written;
  const manifest = { private: true, type: 'module', scripts: { test: 'node --test' } };
  await writeFile(join(folder, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  return [...written, 'package.json'];
}

async function init(folder = '.'): Promise<void> {
  const taken = FILES.map((file) => join(folder, file)).find(existsSync);
  if (taken)
    throw new EngineError('conflict', `${taken} is already there, so nothing was written: name another folder`);
  const written = await write(folder).catch((cause: unknown) => {
    throw new EngineError('invalid', `cannot write to ${folder}: ${messageOf(cause)}`, { cause });
  });
  const commands = [
    ...(isInstalledIn(folder) ? [] : [`npm install ${JSON.stringify(PACKAGE)}`]),
    `npx unwind run workflows/order.yaml --steps steps.mjs --input '{"cents":900,"address":"nowhere"}'`,
    'node --test',
  ];
  console.log(printable(`Wrote ${written.join(', ')}. Next, in ${resolve(folder)}:`));
  for (const command of commands) console.log(`  ${printable(command)}`);
}

export function addInit(program: Command): void {
  program.command('init [folder]').description('write a small project: a workflow, its steps and a test').action(init);
}
