import { expect, test } from 'vitest';
import { loadWorkflows } from '../../src/engine/load.ts';
import { workflow } from '../../src/workflow/index.ts';

const body = () => 1;
const input = { '~standard': { version: 1, vendor: 'test', validate: (value: unknown) => ({ value }) } } as const;

test('a loaded workflow has its options', async () => {
  const { workflows } = await loadWorkflows([{ plain: workflow(body), checked: workflow({ input }, body) }]);
  expect(workflows.map(({ options }) => options)).toEqual([{}, { input }]);
});

test.each([
  [[{ inptu: input }, body], 'workflow has no option "inptu". Did you mean "input"?'],
  [[{ input: { type: 'object' } }, body], 'input is a Standard Schema'],
  [[body, { input }], 'after its options'],
  [[null, body], 'after its options'],
  [[{ input }], 'workflow takes a function of (run, input)'],
])('workflow refuses wrong arguments: %#', (given, message) => {
  expect(() => void Reflect.apply(workflow, undefined, given)).toThrow(message);
});
