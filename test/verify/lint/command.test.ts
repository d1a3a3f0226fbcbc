import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { importModule } from '../../../src/engine/load.ts';
import { openSteps } from '../../../src/steps/factory.ts';
import { StepRegistry } from '../../../src/steps/registry.ts';
import { lintFile } from '../../../src/verify/lint/index.ts';
import { RULES } from '../../../src/verify/lint/rules.ts';
import { unwind } from '../../support/command.ts';
import { PROJECT, scratchFolder } from '../../support/folder.ts';

const FILES = {
  'my flows/order.yaml': 'do:\n  - "{pay}\\e": { call: pay }\n  - ship: { call: ship }\n',
  'clean.yaml': 'do: [pay: { call: pay }]',
  'broken.yaml': 'do: [pay: { cal: pay }]',
  'broken.ts': 'export const a = ;',
  'steps.js': `import { defineStep } from 'unwind'; export const pay = defineStep({ readOnly: true }, () => 1), ship = pay;`,
};
const lint = (...args) => unwind(['lint', ...args], { cwd: scratchFolder(FILES).root });
const { reason, fix } = RULES['effect-without-undo'];

test('text gives the place, the reason and the fix', async () => {
  const { exit, stdout } = await lint('my flows', 'clean.yaml');
  expect(exit).toBe(1);
  expect(stdout).toContain(
    `my flows/order.yaml:2:5: warning: {pay}\\u001b has no undo, and ship can fail once it is done [effect-without-undo]
  ${reason}
  Fix: ${fix}

1 finding in 2 files.`,
  );
});

test('JSON has the findings of the files that could be read, and the others are named', async () => {
  const { exit, stdout, stderr } = await lint('broken.yaml', 'broken.ts', 'gone.yaml', 'my flows', '--json');
  expect(exit).toBe(2);
  for (const problem of [/broken.yaml:1:13: error/, /broken.ts:1:18: error/, /gone.yaml: there is no such file/])
    expect(stderr).toMatch(problem);
  expect(JSON.parse(stdout)).toEqual([
    {
      rule: 'effect-without-undo',
      severity: 'warning',
      file: 'my flows/order.yaml',
      line: 2,
      column: 5,
      message: expect.stringContaining('has no undo'),
      task: '/do/0/{pay}\x1b',
      reason,
      fix,
    },
  ]);
});

test('SARIF points at the rule and the line, and says that a file was left out', async () => {
  const { version, runs } = JSON.parse((await lint('my flows', 'broken.yaml', '--sarif')).stdout);
  const [{ tool, results, invocations }] = runs;
  expect([version, results.length, invocations[0].executionSuccessful]).toEqual(['2.1.0', 1, false]);
  const [{ ruleIndex, message, locations }] = results;
  expect(tool.driver.rules[ruleIndex]).toMatchObject({ id: 'effect-without-undo', fullDescription: { text: reason } });
  expect(message.text).toMatch(/^\{\{pay\}\}/);
  expect(locations[0].physicalLocation).toEqual({
    artifactLocation: { uri: 'my%20flows/order.yaml' },
    region: { startLine: 2, startColumn: 5 },
  });
});

test.each([
  [['my flows', '--steps', 'steps.js'], 0, 'No findings in 1 file.'],
  [['my flows', '--strict', '--ignore', 'effect-without-undo,lost-cause'], 1, '2 findings'],
  [['clean.yaml', '--ignore', 'swalowed-error'], 2, 'Did you mean "swallowed-error"?'],
])('%j exits with %i', async (args, status, text) => {
  const { exit, stdout, stderr } = await lint(...args);
  expect([exit, stdout + stderr]).toEqual([status, expect.stringContaining(text)]);
});

const EXAMPLES = join(PROJECT, 'examples');

test.each(readdirSync(EXAMPLES))('examples/%s lints clean, with its steps and without', async (example) => {
  const files = readdirSync(join(EXAMPLES, example))
    .filter((name) => /\.(yaml|[jt]s)$/.test(name))
    .map((name) => join(EXAMPLES, example, name));
  expect(files).not.toEqual([]);
  const module = files.find((file) => /steps\.[jt]s$/.test(file));
  const opened = await openSteps(module && (await importModule(module)), expect.unreachable);
  onTestFinished(opened.close);
  for (const steps of [undefined, module && new StepRegistry(opened.steps)])
    expect((await Promise.all(files.map((file) => lintFile(file, { steps })))).flat()).toEqual([]);
});

test("each of the standard's examples is linted, or refused as it would be by validate", async ({ skip }) => {
  const folder = join(PROJECT, '../shared/conformance/dsl/examples');
  if (!existsSync(folder)) skip("the standard's conformance kit is not beside this checkout");
  const results = await Promise.allSettled(
    readdirSync(folder).map((name) => lintFile(join(folder, name), { strict: true })),
  );
  expect(results.filter(({ reason }) => reason && reason.name !== 'DefinitionError')).toEqual([]);
  expect(results.flatMap(({ value = [] }) => value.map(({ rule }) => rule))).toContain('wait-without-deadline');
});
