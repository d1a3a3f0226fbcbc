import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { standard, workflowOf } from '../../dsl/support.ts';
import { scratchFolder } from '../../support/folder.ts';
import { failureOf } from '../contract/shared.ts';
import { useTemporal } from './support.ts';

const server = useTemporal();

test('an extension, a catalog, an external schema, loose mode and a script run from what was pinned', async () => {
  const script = { language: 'js', code: 'console.log(2 * process.argv[2])', arguments: ['${ .n }'] };
  const { path } = scratchFolder({
    'shop/functions/double/1.0.0/function.yaml': JSON.stringify({ run: { script }, output: { as: 'trim | tonumber' } }),
    'shop/order.json': JSON.stringify({ properties: { n: { $ref: 'count.json' } } }),
    'shop/count.json': JSON.stringify({ type: 'integer', maximum: 100 }),
  });
  const schema = `{ resource: { endpoint: 'file://${path('shop/order.json')}' } }`;
  const tasks = [
    "twice: { call: 'double:1.0.0@shop', with: { n: .n + 1 } }",
    `say: { set: { n: '.', unit: small boxes }, output: { schema: ${schema} } }`,
  ];
  const more = `evaluate: { mode: loose }
use:
  catalogs: { shop: { endpoint: 'file://${path('shop')}' } }
  extensions:
    - audit:
        extend: run
        after: [ record: { call: record, with: { printed: '.' }, undo: [ erase: { call: erase } ] } ]`;
  const { start, order, callsOf } = await server.setUp({
    workflows: workflowOf(tasks, { more }),
    replies: { record: [], erase: [] },
  });
  rmSync(path('shop'), { recursive: true });

  expect(await (await start({ n: 20 })).result()).toEqual({ n: 42, unit: 'small boxes' });
  expect(await failureOf(await start({ n: 50 }))).toMatchObject({
    type: standard('validation'),
    detail: expect.stringContaining('/n must be <= 100'),
  });
  expect(callsOf('record').map(({ input }) => input.printed)).toEqual(['42\n', '102\n']);
  expect(order()).toEqual(['record', 'record', 'erase']);
});
