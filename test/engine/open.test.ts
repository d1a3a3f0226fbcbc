import { readFileSync } from 'node:fs';
import { DefinitionError, openEngine } from 'unwind';
import { expect, onTestFinished, test } from 'vitest';
import { VERSION } from '../../src/core/version.ts';
import { file, setUp } from '../support/engine.ts';
import { scratchFolder } from '../support/folder.ts';

const says = (name) => file(`do: [ { say: { set: { from: ${name} } } } ]`, { name });

test('a folder gives its workflow files and modules, and nothing else in it is touched', async () => {
  const { root } = scratchFolder({
    'a.yaml': `\ufeff${says('a').replaceAll('\n', '\r\n')}`,
    'b.ts':
      "import { workflow } from 'unwind/workflow';\nexport default workflow(async (_, input: number) => input + 1);",
    'b.test.ts': 'throw new Error()',
    'package.json': '{}',
    'notes.txt': '',
  });
  const engine = await openEngine({ db: ':memory:', workflows: [root] });
  onTestFinished(() => engine.close());
  expect(engine.workflows).toEqual(['a', 'b']);
  expect(await (await engine.start('a')).result()).toEqual({ from: 'a' });
  expect(await (await engine.start('b', 1)).result()).toBe(2);
});

test.each([
  [{ 'a.yaml': says('same'), 'b.yaml': says('same') }, /two workflows are named "same"/],
  [{ 'notes.txt': '' }, /holds no workflow/],
  [{ 'a.yaml': Buffer.from(`\ufeff${says('a')}`, 'utf16le') }, /not UTF-8/],
  [{ 'a.yaml': file('do: [ { go: { call: nowhere } } ]') }, DefinitionError],
  [{ 'a.ts': 'export const = 1' }, /cannot load .*a\.ts/],
])('bad workflows are refused before the database is made: %#', async (files, error) => {
  const { root, path } = scratchFolder(files);
  await expect(openEngine({ db: path('runs.db'), workflows: [root] })).rejects.toThrow(error);
  expect(() => readFileSync(path('runs.db'))).toThrow(/ENOENT/);
});

test('a misspelt option is refused', async () => {
  await expect(openEngine({ workflow: [] })).rejects.toThrow(/Did you mean "workflows"/);
});

test('bad arguments are refused, and start nothing', async () => {
  const { engine } = await setUp({ workflows: says('hello') });
  const circular = {};
  circular.self = circular;
  await expect(engine.start('helo')).rejects.toThrow(/Did you mean "hello"/);
  for (const id of ['', 'a\nb', 'x'.repeat(256), 7])
    await expect(engine.start('hello', {}, { id })).rejects.toMatchObject({ code: 'invalid' });
  for (const input of ['x'.repeat(2_000_001), circular, new Set([1])])
    await expect(engine.start('hello', input)).rejects.toMatchObject({ retryable: false });
  await expect(engine.list({ status: 'failed' })).rejects.toThrow(/no status "failed"/);
  await expect(engine.count({ workflow: () => {} })).rejects.toThrow('is the name of a workflow');
  expect(await engine.count()).toBe(0);
});

test('a list goes on from the last id of the page before', async () => {
  const { engine } = await setUp({ workflows: says('hello') });
  for (const id of ['a', 'b', 'c']) await engine.start('hello', {}, { id });
  expect(await engine.list({ limit: 2 })).toMatchObject([{ id: 'c' }, { id: 'b' }]);
  expect(await engine.list({ limit: 2, before: 'b' })).toMatchObject([{ id: 'a' }]);
});

test("the version that workflows see is the package's", () => {
  expect(VERSION).toBe(JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')).version);
});
