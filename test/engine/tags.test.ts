import { aesGcmCodec } from 'unwind';
import { workflow } from 'unwind/workflow';
import { expect, test } from 'vitest';
import { bytesOf, newKey, withDatabase } from '../privacy/support.ts';
import { file, play, setUp } from '../support/engine.ts';
import { permanent } from '../support/steps.ts';

const tagged = (tags, body = () => null) => ({ order: workflow({ tags }, body) });
const BY_CUSTOMER = tagged(({ customer }) => ({ customer }));
const idsOf = async (engine, filter) => (await engine.list(filter)).map(({ id }) => id);
const invalid = (words) => ({ code: 'invalid', message: expect.stringContaining(words) });
const many = (count) => Object.fromEntries(Array.from({ length: count }, (_, index) => [`t${index}`, index]));

test('bad tags refuse a start, whether they are given or come from the function', async () => {
  const { engine, start } = await setUp({ workflows: tagged((input) => input.own) });
  for (const [tags, words] of [
    [many(21), 'at most 20 tags, and not 21'],
    [{ a: 'x'.repeat(256) }, 'the tag a has 256 characters, and the limit is 255'],
    [{ 'a b': 1 }, '"a b" cannot name a tag'],
    [{ a: ['x'] }, 'the tag a must be text, a number or a boolean'],
    [{ a: 'one\ntwo' }, 'the tag a has a control character'],
    [['a'], 'tags are a plain object'],
  ]) {
    await expect(start({}, { tags })).rejects.toMatchObject(invalid(words));
    await expect(start({ own: tags })).rejects.toMatchObject(invalid(words));
  }
  await expect(start(null)).rejects.toMatchObject(
    invalid('the tags of order cannot be made from this input: Cannot read'),
  );
  expect(await engine.count()).toBe(0);

  const run = await start({ own: many(20) }, { tags: { t0: 'x'.repeat(255), t1: null } });
  const { t0, t1, ...rest } = (await run.show()).tags;
  expect([t0.length, t1, Object.keys(rest).length]).toEqual([255, undefined, 18]);
  expect(() => tagged({ customer: 'c1' })).toThrow('tags is a function of the input');
});

test('a repeated start keeps its tags, even once the function throws', async () => {
  const world = await setUp({ workflows: BY_CUSTOMER });
  await (await world.start({ customer: 1 }, { id: 'r' })).result();
  await world.reopen({ workflows: tagged(() => Promise.reject(new Error('no'))) });
  await expect(world.start({ customer: 1 })).rejects.toMatchObject(invalid('tags are a plain object'));
  const run = await world.start({ customer: 1 }, { id: 'r', tags: { more: 1 } });
  expect((await run.show()).tags).toEqual({ customer: '1' });
});

test('a filter that would find too much is refused, and a time may be how long ago', async () => {
  const { engine, start } = await setUp({ workflows: BY_CUSTOMER });
  await start({ customer: 'c1' }, { id: 'r' });
  await expect(engine.list({ tags: { customer: undefined } })).rejects.toMatchObject(invalid('customer has no value'));
  for (const since of ['yesterday', '2030-13-01', new Date(NaN), 5])
    await expect(engine.count({ since })).rejects.toMatchObject(invalid('`since` is a time'));
  expect([await idsOf(engine, { since: '1h' }), await idsOf(engine, { until: '1h' })]).toEqual([['r'], []]);
});

test('a run that blocks at once is found, and so is one that tags itself wrongly', async () => {
  const { engine, error } = await play(
    tagged(
      () => ({ customer: 'c1' }),
      (run) => run.tag(many(20)),
    ),
  );
  expect(error.detail).toContain('at most 20 tags');
  expect(await engine.count({ tags: { customer: 'c1' }, status: 'blocked' })).toBe(1);
});

test('a redrive takes back the tags that were set after the point that it goes back to', async () => {
  const body = (run) => run.steps.pay().catch((error) => (run.tag({ unpaid: true }), Promise.reject(error)));
  const { engine, run, tags } = await play({ order: workflow(body) }, { replies: { pay: [permanent(), 'paid'] } });
  expect(tags).toEqual({ unpaid: 'true' });
  await run.redrive();
  expect(await run.result()).toBe('paid');
  expect([(await run.show()).tags, await engine.count({ tags })]).toEqual([undefined, 0]);
});

test("an event's run has its file's tags, a move keeps them, and prune removes them", async () => {
  const metadata = { onBug: 'block', runTags: { customer: '${ .[0].data.customer }', kind: 'refund' } };
  const version = (sum) =>
    file(`schedule: { on: { one: { with: { type: asked } } } }\ndo: [ add: { set: { sum: '\${ ${sum} }' } } ]`, {
      metadata,
    });
  const { engine, folder, logged, db } = await setUp({ workflows: version('1 + "a"') });
  await engine.publish({ type: 'asked', data: { customer: 'c1' } });
  await logged(/blocked by/);
  const tags = { customer: 'c1', kind: 'refund' };
  const run = engine.run((await idsOf(engine, { tags }))[0]);
  await run.move(folder.write('fixed.yaml', version('1 + 1')));
  await run.result();
  expect(await engine.list({ tags })).toMatchObject([{ status: 'completed', tags }]);
  expect(await engine.prune({ olderThan: 0 })).toBe(1);
  expect(withDatabase(db, (raw) => raw.prepare('SELECT * FROM run_tags').all())).toEqual([]);
});

test.each([
  [['a'], 'runTags'],
  [{ '1a': 'x' }, '"1a" cannot name a tag'],
  [{ a: { b: 1 } }, 'the tag a must be text'],
  [{ a: '${ $context.a }' }, '$context is not defined here'],
])('a file with the tags %j is refused', async (runTags, words) => {
  await expect(setUp({ workflows: file('do: [ a: { wait: 1s } ]', { metadata: { runTags } }) })).rejects.toThrow(words);
});

test('with a key, tags are encrypted, and are found under every key that is listed', async () => {
  const [k1, k2] = [newKey('k1'), newKey('k2')];
  const tags = { customer: 'MARK' };
  const world = await setUp({
    workflows: tagged(
      () => ({}),
      (run) => run.tag(tags),
    ),
  });
  const add = async (id, keys) => {
    const engine = await world.reopen({ codec: keys && aesGcmCodec(keys) });
    await (await engine.start('order', {}, { id, tags: { first: 'MARK' } })).result();
    return engine;
  };
  await add('old', k1);
  const engine = await add('new', `${k2},${k1}`);
  expect([await idsOf(engine, { tags }), await engine.count({ tags })]).toEqual([['new', 'old'], 2]);
  expect(bytesOf(world.db) + JSON.stringify(world.lines)).not.toMatch(/MARK|customer/);
  const terms = withDatabase(world.db, (raw) => raw.prepare('SELECT DISTINCT term FROM run_tags').all());
  expect(terms).toHaveLength(4);

  const later = await world.reopen({ codec: aesGcmCodec(k2) });
  expect((await later.list()).map((run) => run.tags?.customer)).toEqual(['MARK', undefined]);
  const keyless = await world.reopen();
  expect([...(await keyless.list()), await keyless.run('new').show()].map((run) => run.tags)).toEqual([
    undefined,
    undefined,
    undefined,
  ]);
  await expect(keyless.list({ tags })).rejects.toMatchObject({ code: 'encoding' });
});

test('runs from before the key are still found, and a codec with no digests indexes nothing', async () => {
  const [input, codec] = [{ customer: 'c1' }, aesGcmCodec(newKey('k1'))];
  const world = await setUp({ workflows: BY_CUSTOMER });
  await world.start(input, { id: 'plain' });
  await world.reopen({ codec: { ...codec, digests: undefined } });
  expect((await (await world.start(input, { id: 'unindexed' })).show()).tags).toEqual(input);
  await expect(world.engine.list({ tags: input })).rejects.toMatchObject(invalid('the codec has no `digests`'));
  await world.reopen({ codec });
  await world.start(input, { id: 'keyed' });
  expect(await idsOf(world.engine, { tags: input })).toEqual(['keyed', 'plain']);
});
