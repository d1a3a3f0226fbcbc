import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';

const SAMPLES = fileURLToPath(new URL('samples/tags.ts', import.meta.url));
const LETTER = file("do: [ write: { set: { pages: 2 }, metadata: { runTags: { pages: '${ .pages }' } } } ]", {
  name: 'letter',
  metadata: { runTags: { customer: '${ .to }' } },
});

/** Temporal's lists lag behind its runs. */
const eventually = (look) => expect.poll(look, { timeout: 60_000, interval: 100 });

export function tags(setUp) {
  test('a run and its children are found by tags and times, through continue-as-new', async () => {
    const replies = { pay: [7], ship: ['sent'] };
    const { reopen, logged } = await setUp({ workflows: LETTER, replies, resume: false });
    const engine = await reopen({ paths: [SAMPLES], resume: true });
    const found = async (filter) => (await engine.list(filter)).map(({ workflow }) => workflow).sort();

    const run = await engine.start('order', { customer: { id: "o'1" } }, { tags: { channel: 'web', rush: true } });
    expect(await run.result()).toBe('sent');
    await logged(/starts without tags, since the tags of receipt cannot be made from this input/);
    await eventually(() => found({ tags: { payment: 7 }, status: 'completed' })).toEqual(['order']);
    const { startedAt, tags } = await run.show();
    expect(tags).toEqual({ customer: "o'1", payment: '7', rush: 'true' });

    const customer = { customer: "o'1" };
    await eventually(() => found({ tags: customer, status: 'completed' })).toEqual(['letter', 'order', 'receipt']);
    expect(await engine.list({ tags: { ...customer, pages: 2 } })).toMatchObject([
      { workflow: 'letter', tags: { ...customer, pages: '2' } },
    ]);
    expect(await found({ tags: { channel: 'web' } })).toEqual([]);
    await eventually(() => engine.count({ tags: customer })).toBe(3);
    const [first, ...rest] = await engine.list({ tags: customer });
    expect(await engine.list({ tags: customer, before: first.id })).toEqual(rest);

    const justAfter = new Date(Date.parse(startedAt) + 1);
    expect(await found({ workflow: 'order', status: 'completed', since: startedAt, until: justAfter })).toEqual([
      'order',
    ]);
    expect(await found({ workflow: 'order', since: justAfter })).toEqual([]);
    expect(await engine.count({ until: startedAt })).toBe(0);
  });
}
