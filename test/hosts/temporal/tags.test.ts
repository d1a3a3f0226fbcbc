import { aesGcmCodec } from 'unwind';
import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { permanent } from '../../support/steps.ts';
import { eventually, expectReplays, KEYS, useTemporal } from './support.ts';

const server = useTemporal({ args: ['--namespace', 'full'] });

const SAGA = file(
  `do:
  - pay: { call: pay, undo: [ refund: { call: refund } ], metadata: { runTags: { payment: '\${ . }' } } }
  - ship: { call: ship }`,
  { metadata: { runTags: { customer: '${ .customer }' } } },
);

test('with a key, the server sees only keyed digests of tags, and a run that needs repair is found by them', async () => {
  const replies = { pay: ['PRIVATE-2'], ship: [permanent()], refund: [permanent()] };
  const { engine, open } = await server.setUp({ workflows: SAGA, replies, codec: aesGcmCodec(KEYS) });
  const run = await engine.start('test', { customer: 'PRIVATE-1' });
  await run.result().catch(() => {});
  const tags = { customer: 'PRIVATE-1', payment: 'PRIVATE-2' };
  const codec = aesGcmCodec(`k2:${Buffer.alloc(32, 9).toString('base64')},${KEYS}`);
  const rotated = await open({ codec, resume: false });
  await eventually(() => rotated.list({ tags, needsAttention: true })).toMatchObject([{ id: run.id, tags }]);
  await expectReplays(engine, run.id);

  const stored = JSON.stringify(await server.eventsOf(run.id));
  const decoded = stored.replace(/"data":"([^"]*)"/g, (_, data) => Buffer.from(data, 'base64').toString());
  expect(decoded).toMatch(/"k[\da-f]{32}"/);
  expect(decoded).not.toMatch(/PRIVATE|customer|"c[\da-f]{32}"/);
  const keyless = await open({ codec: undefined, resume: false });
  expect((await keyless.list()).map((one) => [one.id, one.tags])).toEqual([[run.id, undefined]]);
  await expect(keyless.list({ tags })).rejects.toMatchObject({ code: 'encoding' });
});

test('where the search attribute cannot be added, runs go on and show their tags, and a search says what to do', async () => {
  // A namespace on SQL has room for three lists of keywords.
  const searchAttributes = { One: 7, Two: 7, Three: 7 };
  await server.client.connection.operatorService.addSearchAttributes({ namespace: 'full', searchAttributes });
  const replies = { pay: ['p1'], ship: [], refund: [] };
  const { engine, logged } = await server.setUp({ workflows: SAGA, replies, temporal: { namespace: 'full' } });
  const run = await engine.start('test', { customer: 'c1' });
  await run.result();
  await logged(/will not be found by their tags/);
  expect((await run.show()).tags).toEqual({ customer: 'c1', payment: 'p1' });
  await expect(engine.list({ tags: { customer: 'c1' } })).rejects.toThrow('search-attribute create --name UnwindTags');
});
