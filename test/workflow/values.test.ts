import { openTestEngine } from 'unwind/testing';
import { workflow } from 'unwind/workflow';
import { expect, onTestFinished, test } from 'vitest';
import { scratchFolder } from '../support/folder.ts';

async function kitWith(...workflows) {
  const engine = await openTestEngine({ workflows });
  onTestFinished(() => engine.close());
  return Object.assign(engine, { resultOf: async (value) => (await engine.start(value)).result() });
}

const IMPORT = "import { workflow } from 'unwind/workflow';";

test('a copy of a workflow that was loaded by its path is told from the others of its file and its factory', async () => {
  const { path } = scratchFolder({
    'make.ts': `${IMPORT} export const make = (word: string) => workflow(() => word);`,
    'unloaded.ts': "import { make } from './make.ts'; export const other = make('other');",
    'flows/child.ts': `${IMPORT} export default workflow(() => 'child');`,
    'flows/words.ts': `${IMPORT} import { make } from '../make.ts'; import child from './child.ts';
      export const [one, two] = ['one', 'two'].map(make);
      export const parent = workflow((run) => run.child(child));`,
  });
  const engine = await kitWith(path('flows'));
  const { one, two, parent } = await import(path('flows/words.ts'));
  expect(await Promise.all([two, one, parent].map(engine.resultOf))).toEqual(['two', 'one', 'child']);
  await expect(engine.start((await import(path('unloaded.ts'))).other)).rejects.toMatchObject({
    code: 'not-found',
    message: expect.stringContaining('not among those that were loaded'),
  });
});

test('any copy is known by its `name`, which must be that of its export', async () => {
  const copy = (word) => workflow({ name: 'main' }, () => word);
  const engine = await kitWith({ main: copy('loaded') });
  expect(await engine.resultOf(copy('bundled'))).toBe('loaded');
  await expect(kitWith({ other: copy('') })).rejects.toThrow('the `name` "main" is exported as other');
});

test('a value that has two names, or is no workflow, starts nothing', async () => {
  const twice = workflow(() => 1);
  const engine = await kitWith({ old: twice, new: twice });
  await expect(engine.start(twice)).rejects.toThrow('loaded as new and as old');
  await expect(engine.start(() => 1)).rejects.toThrow('as what workflow() returned, and not as function');
});

test('a child that was not loaded blocks its parent, whatever that catches', async () => {
  const child = workflow(() => 1);
  const parent = workflow((run) => run.child(child).catch(() => 'caught'));
  const engine = await kitWith({ parent });
  const { id } = await engine.start(parent);
  expect(await engine.run(parent, id).carryOn()).toBe('blocked');
  expect((await engine.run(id).show()).bug.error.detail).toContain('not among those that were loaded');
});
