import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import * as samples from './samples/inputs.ts';

const SAMPLES = fileURLToPath(new URL('samples/inputs.ts', import.meta.url));
const REFUSAL = 'the input of priced does not fit its schema: euros: is no number';

/** The `input` of a TypeScript workflow. The engine has a copy of its own of each workflow that is imported here. */
export function inputs(setUp) {
  test("a schema refuses a start or a child, and its result is the run's input once and for all", async () => {
    const { reopen, callsOf } = await setUp({ replies: { note: [] }, resume: false });
    const engine = await reopen({ paths: [SAMPLES], resume: true });
    const id = crypto.randomUUID();
    await expect(engine.start('priced', { euros: '1' }, { id })).rejects.toMatchObject({
      code: 'invalid',
      message: REFUSAL,
    });
    await expect(engine.run(id).show()).rejects.toMatchObject({ code: 'not-found' });

    const run = await engine.start(samples.priced, { euros: 1, note: 'a' }, { id });
    const price = await run.result();
    expect(price).toEqual({ cents: 100, ticket: expect.any(Number) });
    expect(await run.query('price')).toEqual(price);
    expect(await (await engine.start('priced', { note: 'a', euros: 1 }, { id })).result()).toEqual(price);
    await expect(engine.start('priced', { euros: 3 }, { id })).rejects.toMatchObject({ code: 'conflict' });

    const parent = await engine.start(samples.parent);
    const { good, bad } = await parent.result();
    expect({ good, bad }).toEqual({ good: { cents: 200, ticket: expect.any(Number) }, bad: REFUSAL });
    const child = engine.run((await parent.show()).children[0].id);
    expect([await child.query('price'), (await child.show()).input]).toEqual([good, good]);
    expect(callsOf('note').map(({ input }) => input)).toEqual([price, good]);
  });
}
