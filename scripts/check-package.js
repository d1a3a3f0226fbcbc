// Installs the package as a user would, from `npm pack` and from git, and uses it. The git install takes the last commit.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const work = mkdtempSync(join(tmpdir(), 'unwind-package-'));
process.once('exit', () => rmSync(work, { recursive: true, force: true }));

// `npm run` puts this project's tools on the PATH, where they would stand in for any that the package lacks.
const env = { ...process.env, SCARF_ANALYTICS: 'false', npm_config_better_sqlite3_local_prebuilds: work };
env.PATH = env.PATH.split(':')
  .filter((folder) => !folder.includes('node_modules'))
  .join(':');
const run = (cwd, command, ...words) => execFileSync(command, words, { cwd, env, encoding: 'utf8', stdio: 'pipe' });

/** better-sqlite3's installer takes an archive of this name in place of compiling. */
function offerCompiledSqlite() {
  const { version } = JSON.parse(readFileSync('node_modules/better-sqlite3/package.json', 'utf8'));
  const name = `better-sqlite3-v${version}-node-v${process.versions.modules}-${process.platform}-${process.arch}.tar.gz`;
  run('node_modules/better-sqlite3', 'tar', 'czf', join(work, name), 'build/Release/better_sqlite3.node');
}

function check(name, source) {
  const folder = join(work, name);
  mkdirSync(folder);
  writeFileSync(join(folder, 'package.json'), '{ "type": "module" }');
  run(folder, 'npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', source, '@types/node@20');

  cpSync('examples/checkout', join(folder, 'checkout'), { recursive: true });
  assert.match(run(folder, 'node', 'checkout/demo.js'), /ledger balances/);
  run(folder, 'npx', '--no', 'unwind', 'init', 'shop');
  run(join(folder, 'shop'), 'node', '--test');
  assert.match(readFileSync(join(folder, 'node_modules/unwind/dist/console/index.html'), 'utf8'), /<script/);

  writeFileSync(join(folder, 'kit.ts'), "export { explore, openTestEngine } from 'unwind/testing';");
  const strictly = ['--noEmit', '--strict', '--module', 'nodenext', '--allowImportingTsExtensions'];
  run(folder, 'node', resolve('node_modules/typescript/bin/tsc'), ...strictly, 'checkout/checkout.ts', 'kit.ts');
  console.log(`Installed from ${name}: the checkout runs, and the types resolve.`);
}

offerCompiledSqlite();
const [{ filename }] = JSON.parse(run('.', 'npm', 'pack', '--json', '--ignore-scripts', '--pack-destination', work));
check('pack', join(work, filename));
check('git', `git+${pathToFileURL('.').href}`);
