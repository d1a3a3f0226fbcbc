import { workflow } from 'unwind/workflow';
import { expect, test, vi } from 'vitest';
import { withRestOnDemand } from '../../src/workflow/on-demand.ts';
import { play } from '../support/engine.ts';

test('the rest is made once, and only when it is wanted', () => {
  const makeRest = vi.fn(() => ({ b: 2 }));
  const object = withRestOnDemand({ a: 1 }, makeRest);
  expect([object.a, makeRest.mock.calls.length]).toEqual([1, 0]);
  expect([object.b, object.c, object.b, makeRest.mock.calls.length]).toEqual([2, undefined, 2, 1]);
});

test.each([
  ['a spread', (object) => ({ ...object })],
  ['in', (object) => ['b' in object, 'c' in object]],
  ['hasOwn', (object) => Object.hasOwn(object, 'b')],
  ['an assignment', (object) => Object.assign(object, { b: 3 }).b],
  ['a definition', (object) => Object.defineProperty(object, 'b', { value: 3 }).b],
  ['a deletion', (object) => [delete object.b, object.b]],
  ['a freeze', (object) => Object.freeze(object).b],
  ['an heir', (object) => Object.create(object).b],
])('%s finds the same as in a plain object', (_, use) => {
  expect(use(withRestOnDemand({ a: 1 }, () => ({ b: 2 })))).toEqual(use({ a: 1, b: 2 }));
});

test('a workflow can pass on a spread of its `run`', async () => {
  const helper = async ({ sleep, steps }) => (await sleep('1s'), steps.work());
  const { output } = await play({ test: workflow((run) => helper({ ...run })) }, { replies: { work: ['done'] } });
  expect(output).toBe('done');
});
