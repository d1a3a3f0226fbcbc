import { expect, test } from 'vitest';
import { sending, serveSockets } from '../../connectors/asyncapi-support.ts';
import { hold } from '../../connectors/support.ts';
import { workflowOf } from '../../dsl/support.ts';
import { useTemporal } from './support.ts';

const server = useTemporal();

test('a subscription keeps one connection between its activities, and a cancel closes it', async () => {
  const { handler, arrived } = hold();
  const { task, connections } = await serveSockets(sending(1, 2, 3), handler);
  const foreach = { do: [{ double: { set: { n: '${ $item.payload * 2 }' } } }], output: { as: '.n' } };
  const world = await server.setUp({ workflows: workflowOf(`a: ${task({ consume: { amount: 3 }, foreach })}`) });
  expect(await (await world.start()).result()).toEqual([2, 4, 6]);

  const run = await world.start();
  await arrived;
  await run.cancel();
  expect(await run.carryOn()).toBe('cancelled');
  expect(await Promise.all(connections.map(({ closed }) => closed))).toHaveLength(2);
});
