import { existsSync } from 'node:fs';
import { cp, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Command } from 'commander';
import { EngineError } from '../../core/engine-error.ts';
import { messageOf } from '../../core/failure.ts';
import { printable } from '../../engine/log.ts';

const PACKAGE = dirname(fileURLToPath(new URL('../../../package.json', import.meta.url)));
const FILES = ['workflows/order.yaml', 'steps.mjs', 'order.test.mjs'];

function isInstalledIn(folder: string): boolean {
  const places = createRequire(resolve(folder, 'steps.mjs')).resolve.paths('unwind') ?? [];
  return places.some((place) => existsSync(join(place, 'unwind')));
}

async function write(folder: string): Promise<string[]> {
  for (const file of FILES) await cp(join(PACKAGE, 'templates', file), join(folder, file));
  if (existsSync(join(folder, 'package.json'))) return FILES;
  const manifest = { private: true, type: 'module', scripts: { test: 'node --test' } };
  await writeFile(join(folder, 'package.json'), `${JSON.stringify(manifest, null, 2)}\n`);
  return [...FILES, 'package.json'];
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
