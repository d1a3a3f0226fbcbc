import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { hang, held, permanent } from '../../support/steps.ts';
import { failureOf } from './shared.ts';

const HOLD = `hold: { call: hold, with: { n: '\${ $item }' }, undo: [ free: { call: free, with: { n: '\${ $item }' } } ] }`;
const loop = (count, concurrency) =>
  `each: { for: { in: '\${ [range(${count})] }', concurrency: ${concurrency} }, do: [ ${HOLD} ] }`;
const numbers = (calls) => calls.map(({ input }) => input.n).sort((one, other) => one - other);

export function loops(setUp) {
  test('a concurrent loop keeps its width, and gives results in the order of the items', async () => {
    const gates = [held(), held(), held(), held()];
    const { start, called, calls } = await setUp({
      workflows: file(`do: [ ${loop(4, 2)} ]`),
      replies: { hold: [({ n }) => gates[n]()], free: [] },
    });
    const run = await start();
    for (const [index, n] of [1, 2, 3].entries()) {
      await called('hold', index + 2);
      expect(calls).toHaveLength(index + 2);
      gates[n].release(`result ${n}`);
    }
    gates[0].release('result 0');
    expect(await run.result()).toEqual(['result 0', 'result 1', 'result 2', 'result 3']);
    expect(new Set(calls.map(({ key }) => key)).size).toBe(4);
  });

  test('a pass that fails stops the loop, which is undone before its catch runs', async () => {
    const world = await setUp({
      workflows: file(`do: [ all: { try: [ ${loop(9, 2)} ], catch: { do: [ say: { set: '\${ $error.type }' } ] } } ]`),
      replies: {
        hold: [({ n }, step) => (n === 0 ? hang(null, step).catch(() => 'late') : n === 2 ? permanent() : n)],
        free: [],
      },
    });
    expect(await (await world.start()).result()).toBe('Refused');
    expect([numbers(world.callsOf('hold')), numbers(world.callsOf('free'))]).toEqual([
      [0, 1, 2],
      [0, 1],
    ]);
  });

  test('a cancel reaches every pass, and starts no other', async () => {
    const world = await setUp({
      workflows: file(`do: [ ${loop(9, 3)} ]`),
      replies: { hold: [({ n }, step) => (n < 2 ? n : hang(null, step))], free: [] },
    });
    const run = await world.start();
    await world.called('hold', 5);
    await run.cancel();
    expect(await failureOf(run)).toMatchObject({ status: 499 });
    expect([numbers(world.callsOf('hold')), numbers(world.callsOf('free'))]).toEqual([
      [0, 1, 2, 3, 4],
      [0, 1],
    ]);
  });
}
