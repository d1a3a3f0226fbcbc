import { basename } from 'node:path';
import { expect, test } from 'vitest';
import { StepRegistry } from '../../../src/steps/registry.ts';
import { lintFile } from '../../../src/verify/lint/index.ts';
import { scratchFolder } from '../../support/folder.ts';

const WAIT = `(run) => run.receive('paid')`;

async function lint(head, body, files = {}, options = { steps: new StepRegistry({}) }) {
  const order = `${head}\nexport const order = workflow(async (run, input) => { ${body} });`;
  const unread = [];
  const onUnread = ({ message }) => unread.push(message);
  const findings = await lintFile(scratchFolder({ ...files, 'order.ts': order }).path('order.ts'), {
    ...options,
    onUnread,
  });
  return { found: findings.map(({ rule, file, line }) => `${rule} ${basename(file)}:${line}`), unread };
}

test.each([
  ['a named import', `import { wait as hold } from './wait.ts';`, 'hold', `export const wait = ${WAIT};`],
  ['a default import', `import hold from './wait.js';`, 'hold', `export default ${WAIT};`],
  ['a namespace', `import * as all from './wait.ts';`, 'all.wait', `export const wait = ${WAIT};`],
  ['a module that exports it again', `import { wait } from './index.ts';`, 'wait', `export const wait = ${WAIT};`],
  ['an object', `import { all } from './wait.ts';`, 'all.wait', `export const all = { wait: ${WAIT} };`],
  ['require', `const { wait } = require('./wait.ts');`, 'wait', `exports.wait = ${WAIT};`],
])('a helper is followed through %s, and reported once', async (_, head, name, text) => {
  const files = { 'wait.ts': text, 'index.ts': `export * from './wait.ts';` };
  expect(await lint(head, `await ${name}(run); await ${name}(run);`, files)).toEqual({
    found: ['wait-without-deadline wait.ts:1'],
    unread: [],
  });
});

test("a deadline around the helper's call counts, and so does an ignore in the helper", async () => {
  const head = `import { wait } from './wait.ts';`;
  const text = `export const wait = ${WAIT};`;
  expect((await lint(head, `await run.scope(wait, { timeout: '1h' });`, { 'wait.ts': text })).found).toEqual([]);
  const ignored = { 'wait.ts': `${text} // lint-ignore wait-without-deadline` };
  expect((await lint(head, 'await wait(run);', ignored)).found).toEqual([]);
});

test('helpers that call each other are read once', async () => {
  const head = `const a = (run) => b(run);\nconst b = async (run) => { await run.receive('x'); return a(run); };`;
  expect((await lint(head, 'await a(run);')).found).toEqual(['wait-without-deadline order.ts:2']);
});

test.each([
  ['a package', `import { pay } from 'billing';`, 'await pay(run, input);', 'pay is given run, and was not read'],
  ['a missing module', `import { pay } from './gone.ts';`, 'await pay(run.steps);', 'pay is given run.steps'],
  ['a broken module', `import { pay } from './broken.ts';`, 'await pay({ run });', 'pay is given run'],
  ['a class', '', 'await new Till().pay(run);', 'is given run'],
  ['a constructor', '', 'await new Till(run).pay();', 'Till is given run'],
  ['a computed name', '', 'await run.steps[input.name](input);', 'the name of this step is computed'],
])('lint says that it did not read %s', async (_, head, body, message) => {
  expect(await lint(head, body, { 'broken.ts': 'export const = ;' })).toEqual({
    found: [],
    unread: [expect.stringContaining(message)],
  });
});

test('without the steps, lint says which calls it could not judge', async () => {
  const body = `await run.steps.hold(input); await run.steps.ship(input, { commit: true });`;
  expect((await lint('', body, {}, {})).unread).toEqual([expect.stringMatching(/^without --steps.*: hold$/)]);
});
