import { defineStep } from 'unwind';
import { expect, test } from 'vitest';
import { RULES } from '../../../src/verify/lint/rules.ts';
import { CODE_CASES } from './code-cases.ts';
import { FILE_CASES } from './file-cases.ts';
import { expectMarked, lint } from './support.ts';

const step = (options) => defineStep(options, () => null);

test.each(Object.entries(FILE_CASES).flatMap(([rule, cases]) => Object.entries(cases).map((one) => [rule, ...one])))(
  '%s: %s',
  (rule, _, text) => expectMarked(rule, text.startsWith('\n') ? `do:${text}` : text),
);

test.each(Object.entries(CODE_CASES))('%s in TypeScript', (rule, text) =>
  expectMarked(rule, text, { name: 'test.ts', steps: { look: step({ readOnly: true }) } }),
);

test('every rule has a case', () => {
  expect(Object.keys({ ...FILE_CASES, ...CODE_CASES }).sort()).toEqual(Object.keys(RULES).sort());
});

test("the steps' default policies count", async () => {
  const text = `do:
    - look: { call: look }
    - timed: { call: timed, retry: {}, undo: [back: { call: timed }] }
    - endless: { call: endless }`;
  const found = async (steps) => (await lint(text, { steps })).map(({ line, rule }) => `${line} ${rule}`);
  expect(await found()).toEqual(['2 effect-without-undo', '3 unbounded-retry']);
  expect(
    await found({
      look: step({ readOnly: true }),
      timed: step({ timeout: { after: '1m' } }),
      endless: step({ retry: {} }),
    }),
  ).toEqual(['3 bounded-undo-retry', '4 unbounded-retry']);
});

test.each([
  ['test.yaml', 'do:\n  - hasty: { call: hasty }\n  - patient: { call: patient }'],
  ['test.ts', 'export const one = workflow(async ({ steps }) => {\nawait steps.hasty();\nawait steps.patient(); });'],
])("a reconciler on a step's definition counts in %s", async (name, text) => {
  const asking = (settle) => step({ reconcile: { step: 'find', settle }, timeout: { after: '1m' }, undo: false });
  const steps = { hasty: asking(), patient: asking('1m'), find: step({}) };
  expect(await lint(text, { name, steps })).toMatchObject([{ line: 2, rule: 'reconcile-without-settle' }]);
});

test('a mistake in a function is reported once, where it is written', async () => {
  const text = `use:
    functions:
      ask: { listen: { to: { one: { with: { type: decided } } } } }\ndo: [a: { call: ask }, b: { call: ask }]`;
  expect(await lint(text)).toMatchObject([{ line: 3, task: '/use/functions/ask' }]);
});

test('functions that multiply are refused', async () => {
  const level = (n) => `f${n}: { do: [a: { call: f${n + 1} }, b: { call: f${n + 1} }] }`;
  const functions = Array.from({ length: 40 }, (_, n) => level(n));
  await expect(lint(`use: { functions: { ${functions} } }\ndo: [a: { call: f0 }]`)).rejects.toThrow('over 50000 tasks');
});

test('a subscription needs a deadline, and the steps inside it answer for themselves', async () => {
  const text = (consume) => `do:
    - orders:
        call: asyncapi
        with:
          document: { endpoint: api.yaml }
          operation: orders
          subscription: { consume: ${consume}, foreach: { do: [pay: { call: pay }] } }`;
  const found = async (consume) => (await lint(text(consume))).map(({ line, rule }) => `${line} ${rule}`);
  expect(await found('{ amount: 2 }')).toEqual(['2 wait-without-deadline', '7 effect-without-undo']);
  expect(await found('{ amount: 2, for: 1h }')).toEqual(['7 effect-without-undo']);
});
