import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { held } from '../../support/steps.ts';
import { failureOf } from './shared.ts';

const listen = '{ listen: { to: { one: { with: { type: decided } } } } }';

export function messages(setUp) {
  test('an event waits for the run to listen, and a duplicate is dropped', async () => {
    const ask = held();
    const workflows = file(`do: [ { ask: { call: ask } }, { first: ${listen} }, { second: ${listen} } ]`);
    const { start, called } = await setUp({ workflows, replies: { ask: [ask] } });
    const run = await start();
    await called('ask');
    await run.send({ type: 'decided', id: 'a', data: 1 });
    await run.send({ type: 'decided', id: 'a', data: 2 });
    await run.send({ type: 'decided', id: 'b', data: 3 });
    ask.release();
    expect(await run.result()).toEqual([3]);
    await expect(run.send({ type: 'decided' })).rejects.toMatchObject({ code: 'conflict' });
  });

  test('a wait for an event ends at its deadline', async () => {
    const { start } = await setUp({ workflows: file(`timeout: { after: 50ms }\ndo: [ { hear: ${listen} } ]`) });
    expect(await failureOf(await start())).toMatchObject({ status: 408 });
  });
}
