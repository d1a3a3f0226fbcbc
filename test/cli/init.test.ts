import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startNode, unwind } from '../support/command.ts';
import { PROJECT, scratchFolder } from '../support/folder.ts';

test('init writes a project that runs, lints clean and passes its test', async () => {
  const { root, path } = scratchFolder();
  expect((await unwind(['init', 'shop'], { cwd: root })).stdout).toContain('unwind run workflows/order.yaml');
  const inShop = { cwd: path('shop') };
  const run = ['run', 'workflows/order.yaml', '--steps', 'steps.mjs', '--input', '{"cents":1,"address":"nowhere"}'];
  expect(await unwind(run, inShop)).toMatchObject({
    exit: 1,
    stderr: expect.stringMatching(/Created a new database at .*shop.unwind\.db[^]*Refunding/),
  });
  expect((await unwind(run, inShop)).stderr).not.toContain('new database');
  expect(readFileSync(path('shop/.gitignore'), 'utf8')).toContain('unwind.db*');
  expect((await unwind(['lint', 'workflows/order.yaml'], inShop)).exit).toBe(0);
  const { exit, stdout } = await startNode(['--test'], inShop).result;
  expect([exit, stdout]).toEqual([0, expect.stringMatching(/pass 2/)]);
});

test('init --typescript writes a project that runs, lints clean and passes its test', async () => {
  const { root, path } = scratchFolder();
  const inRoot = { cwd: root };
  for (const name of ['zod', '@types']) symlinkSync(join(PROJECT, 'node_modules', name), path(`node_modules/${name}`));
  expect((await unwind(['init', '--typescript'], inRoot)).stdout).toContain('unwind run workflows/order.ts');
  const run = (input) => unwind(['run', 'workflows/order.ts', '--steps', 'steps.ts', '--input', input], inRoot);
  expect(await run('{"cents":1,"address":"nowhere"}')).toMatchObject({
    exit: 1,
    stderr: expect.stringContaining('Refunding'),
  });
  expect(await run('{"cents":1}')).toMatchObject({ exit: 2, stderr: expect.stringContaining('its schema: address: ') });
  expect((await unwind(['lint', 'workflows/order.ts'], inRoot)).exit).toBe(0);
  // The types are checked with those of the examples, which saves loading their declarations again.
  const compiler = [join(PROJECT, 'node_modules/typescript/bin/tsc'), '--noCheck', '--noResolve'];
  expect(await startNode(compiler, inRoot).result).toMatchObject({ exit: 0 });
  const { exit, stdout } = await startNode(['--test', 'dist/order.test.js'], inRoot).result;
  expect([exit, stdout]).toEqual([0, expect.stringMatching(/pass 2/)]);
});

test('init adds to a .gitignore that is there', async () => {
  const { root, path } = scratchFolder({ '.gitignore': 'node_modules\ndist' });
  await unwind(['init'], { cwd: root });
  expect(readFileSync(path('.gitignore'), 'utf8')).toBe('node_modules\ndist\n.env\nunwind.db*\n');
});

test('init overwrites nothing', async () => {
  const { root, path } = scratchFolder({ 'steps.mjs': 'mine' });
  expect(await unwind(['init'], { cwd: root })).toMatchObject({
    exit: 2,
    stderr: expect.stringContaining('steps.mjs is already there'),
  });
  expect(readFileSync(path('steps.mjs'), 'utf8')).toBe('mine');
});
