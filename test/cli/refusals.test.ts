import { existsSync, readdirSync, readFileSync } from 'node:fs';
import Sqlite from 'better-sqlite3';
import { expect, test } from 'vitest';
import { openProject, STEPS, workflowFile } from './support.ts';

const TYPO = { 'typo.yaml': workflowFile('typo', ['charge: { call: charge }', 'ship: { call: shipp }']) };

test.for([
  [[], /Usage/],
  [['shw'], /Did you mean show/],
  [['run'], /missing required argument/],
  [['run', 'gone.yaml'], /gone\.yaml: there is no such file/],
  [['run', 'echo.yaml', '--steps', 'gone.mjs'], /gone\.mjs: there is no such file/],
  [['run', 'echo.yaml', '--input', '{a'], /--input.* is invalid/],
  [['run', 'echo.yaml', '--input', '1', '--input-file', 'x'], /cannot be used with/],
  [['run', 'typo.yaml', ...STEPS], /typo\.yaml:4:\d+: .*"ship"[^]*call: shipp/],
  [['list'], /no database at unwind\.db/],
  [['list', '--retrying-for', 'long'], /not a duration/],
  [['send', '--to', 'x'], /--type/],
])('%j is refused with status 2, and creates nothing', async ([args, message]) => {
  const { unwind, path, calls } = openProject(TYPO);
  expect(await unwind(...args)).toMatchObject({ exit: 2, stdout: '', stderr: expect.stringMatching(message) });
  expect(existsSync(path('unwind.db'))).toBe(false);
  expect(calls()).toEqual([]);
});

test.for([['--help'], ['--version']])('%s is no error', async (args) => {
  expect(await openProject().unwind(...args)).toMatchObject({ exit: 0, stderr: '' });
});

test('validate reports on every file, and exits with the worst', async () => {
  const { unwind } = openProject(TYPO);
  expect(await unwind('validate', 'typo.yaml')).toMatchObject({ exit: 0, stdout: 'typo.yaml: valid\n' });
  expect(await unwind('validate', 'typo.yaml', 'gone.yaml', 'echo.yaml', ...STEPS)).toMatchObject({
    exit: 2,
    stdout: 'echo.yaml: valid\n',
    stderr: expect.stringMatching(/typo\.yaml:4[^]*gone\.yaml/),
  });
  expect(await unwind('validate', 'order.yaml', '--portable')).toMatchObject({
    exit: 1,
    stderr: expect.stringMatching(/order\.yaml:3:\d+: .*undo/),
  });
});

const DATABASES = {
  'is not a database': ({ write }) => write('unwind.db', 'A letter to keep.\n'.repeat(100)),
  "is another program's database": ({ path }) => new Sqlite(path('unwind.db')).exec('CREATE TABLE t (a)').close(),
  'is from a newer version': async ({ path, unwind }) => {
    await unwind('run', 'echo.yaml');
    new Sqlite(path('unwind.db')).exec('PRAGMA user_version = 999').close();
  },
};

test.for(Object.keys(DATABASES))('a file that %s is left untouched', async (message) => {
  const project = openProject();
  await DATABASES[message](project);
  const contents = () => [readdirSync(project.path('.')), readFileSync(project.path('unwind.db'), 'base64')];
  const before = contents();
  for (const args of [['run', 'echo.yaml'], ['list']]) {
    expect(await project.unwind(...args)).toMatchObject({ exit: 2, stderr: expect.stringContaining(message) });
  }
  expect(contents()).toEqual(before);
});
