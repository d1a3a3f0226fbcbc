import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { scratchFolder } from '../support/folder.ts';

const chunk = `dist/cli/${readdirSync('dist/cli').find((name) => name.endsWith('.compiled'))}`.slice(0, -9);

const WATCH_SCRIPTS = `
const vm = require('node:vm');
vm.Script = class extends vm.Script {
  constructor(...given) {
    super(...given);
    console.log(this.cachedDataRejected === false ? 'from compiled code' : 'from source');
  }
};
require('node:module').syncBuiltinESMExports();`;

/** A copy of the built command. `help` gives how it was loaded, and then what it printed. */
function install() {
  const { path } = scratchFolder({
    'watch.cjs': WATCH_SCRIPTS,
    'other-release.cjs': "Object.defineProperty(process, 'version', { value: 'v20.99.0' });",
  });
  for (const name of ['dist/cli', 'package.json']) cpSync(name, path(name), { recursive: true });
  symlinkSync(resolve('node_modules'), path('dist/node_modules'));
  return {
    path,
    edit: (name, change) => writeFileSync(path(name), change(readFileSync(path(name)))),
    help: (...flags) =>
      execFileSync(process.execPath, ['-r', path('watch.cjs'), ...flags, path('dist/cli/main.js'), '--help'], {
        encoding: 'utf8',
      }),
  };
}

test('the Node that built the command takes its compiled code', () => {
  expect(install().help()).toMatch(/^from compiled code\nUsage: unwind/);
});

test('another release of Node reads the source, even with the same V8', () => {
  const { help, path } = install();
  expect(help('-r', path('other-release.cjs'))).toMatch(/^from source\nUsage: unwind/);
});

test('a Node with other V8 flags reads the source', () => {
  expect(install().help('--max-old-space-size=321')).toMatch(/^from source\nUsage: unwind/);
});

test('a patch to the source takes effect, even if it keeps the length', () => {
  const { help, edit } = install();
  edit(`${chunk}.script`, (source) => String(source).replaceAll('Usage:', 'USAGE:'));
  expect(help()).toMatch(/^from source\nUSAGE: unwind/);
});

test('damaged compiled code is passed over', () => {
  const { help, edit } = install();
  edit(`${chunk}.compiled`, (bytes) => bytes.fill(0, 100_000, 104_096));
  expect(help()).toMatch(/^from source\nUsage: unwind/);
});

test('the script is as strict as the modules that it was made of', () => {
  expect(readFileSync(`${chunk}.script`, 'utf8').slice(0, 80)).toMatch(/\{"use strict"/);
});
