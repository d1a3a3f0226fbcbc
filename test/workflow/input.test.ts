import { Failure } from 'unwind';
import { explore, openTestEngine } from 'unwind/testing';
import { workflow } from 'unwind/workflow';
import { expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { file, setUp } from '../support/engine.ts';

const schemaOf = (validate) => ({ '~standard': { version: 1, vendor: 'tests', validate } });
const echo = (input) => workflow({ input }, (_, given) => given);

async function kitWith(workflows) {
  const engine = await openTestEngine({ workflows: [workflows] });
  onTestFinished(() => engine.close());
  return engine;
}

const issuesAt = (...paths) => schemaOf(() => ({ issues: paths.map((path) => ({ message: 'bad', path })) }));

test.each([
  [z.object({ items: z.array(z.object({ cents: z.number() })) }), /: items\[0\]\.cents: Invalid input/],
  [issuesAt([{ key: 'a b' }, { key: 0 }, Symbol('c')], undefined), ': ["a b"][0]["Symbol(c)"]: bad; bad'],
  [issuesAt(...'abcdefg'.split('').map((key) => [key])), 'e: bad; and 2 more'],
  [issuesAt(), 'the schema gives no reason'],
  [z.any().refine(() => Promise.resolve(false), 'is taken'), ': is taken'],
  [schemaOf(() => BigInt('ten')), 'Cannot convert ten'],
  [z.any().transform(() => ({ ids: new Set() })), "the schema's result holds a Set in ids"],
])('a refusal says what is wrong and where, and makes no run: %#', async (schema, message) => {
  const engine = await kitWith({ main: echo(schema) });
  await expect(engine.start('main', { items: [{ cents: '1' }] })).rejects.toThrow(message);
  expect(await engine.count()).toBe(0);
});

test("the workflow gets the schema's result through JSON, even from one that changes its argument", async () => {
  const dated = echo(z.object({ at: z.coerce.date(), count: z.number().default(1) }));
  const stamped = echo(schemaOf((value) => ({ value: Object.assign(value, { stamp: crypto.randomUUID() }) })));
  const engine = await kitWith({ dated, stamped });
  const result = async (...start) => (await engine.start(...start)).result();
  expect(await result(dated, { at: 0, more: 1 })).toEqual({ at: '1970-01-01T00:00:00.000Z', count: 1 });
  const first = await result(stamped, {}, { id: 'a' });
  expect(first).toEqual({ stamp: expect.any(String) });
  expect(await result(stamped, {}, { id: 'a' })).toEqual(first);
});

test('a run outlives a change of its schema, and its start can still be repeated', async () => {
  const waiting = (input) => ({ main: workflow({ input }, async (run, given) => (await run.receive('go'), given)) });
  const world = await setUp({ workflows: [waiting(undefined)] });
  await world.start({ cents: 1 }, { id: 'unchecked' });
  await world.reopen({ workflows: [waiting(z.object({ cents: z.number(), unit: z.string().default('EUR') }))] });
  await world.start({ cents: 1 }, { id: 'unchecked' });
  await world.start({ cents: 1 }, { id: 'checked' });
  await world.reopen({ workflows: [waiting(z.never())] });
  for (const [id, output] of Object.entries({ unchecked: { cents: 1 }, checked: { cents: 1, unit: 'EUR' } })) {
    const run = await world.start({ cents: 1 }, { id });
    await run.send({ type: 'go' });
    expect(await run.result()).toEqual(output);
  }
  await expect(world.start({ cents: 1 }, { id: 'new' })).rejects.toMatchObject({ code: 'invalid' });
});

test("a workflow file's call of a child fails on an input that does not fit", async () => {
  const parent = file('do: [{ child: { run: { workflow: { namespace: tests, name: strict, version: 1.0.0 } } } }]');
  const { start } = await setUp({ workflows: [parent, { strict: echo(z.object({ cents: z.number() })) }] });
  const error = await (await start()).result().catch((thrown) => thrown);
  expect(Failure.find(error, 'validation').detail).toContain('the input of strict does not fit its schema: cents');
});

test('the explorer makes up an input that fits, and checks those that it is given', async () => {
  const seen = new Set();
  const input = z.object({ cents: z.number().min(5), unit: z.literal('EUR').default('EUR') });
  const child = workflow({ input }, (_, { cents, unit }) => void seen.add(`${cents} ${unit}`));
  const main = workflow({ input: input.pick({ cents: true }) }, (run, order) => run.child(child, order));
  const exploreMain = (options) => explore({ main, child }, { workflow: 'main', ...options });
  expect((await exploreMain()).findings).toEqual([]);
  await exploreMain({ input: { cents: 7 } });
  expect([...seen]).toEqual(['5 EUR', '7 EUR']);
  await expect(exploreMain({ input: { cents: 1 } })).rejects.toThrow('does not fit its schema: cents');
});
