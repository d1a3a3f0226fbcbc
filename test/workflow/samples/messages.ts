// Compiled by types.test.ts, and never run.

import { expectTypeOf } from 'vitest';
import { z } from 'zod';
import type { Engine, RunHandle } from 'unwind';
import type { TestEngine } from 'unwind/testing';
import { type Run, type Workflow, workflow } from 'unwind/workflow';
import type * as Steps from './steps.ts';

interface CartMessages {
  signals: { close: void; paid: { cents: number; at: Date } };
  queries: { items(): string[]; has(item: string): boolean };
  updates: { add(item: string): { at: Date }; clear(): void };
}

const pause = (run: Run<typeof Steps>) => run.sleep('1s');

const cart = workflow(async (run: Run<typeof Steps, CartMessages>) => {
  expectTypeOf(await run.receive('paid')).toEqualTypeOf<{ cents: number; at: string }>();
  await run.receive('paid', { where: ({ cents }) => cents > 0, match: { cents: 1 } });
  await run.scope(async (run) => expectTypeOf(await run.receive('close')).toBeNull());
  run.onSignal('paid', ({ cents }) => cents.toFixed());
  run.onQuery('items', () => ['a']);
  run.onQuery('has', (item) => item.length > 0);
  run.onUpdate('add', async () => ({ at: new Date() }), { validate: (item) => void item.length });
  run.onUpdate('clear', () => [].splice(0));
  await pause(run);
  // @ts-expect-error A misspelt signal.
  await run.receive('payed');
  // @ts-expect-error The data is declared otherwise.
  run.onSignal('paid', (data: string) => data);
  // @ts-expect-error A misspelt query.
  run.onQuery('item', () => ['a']);
  // @ts-expect-error The wrong answer.
  run.onQuery('items', () => [1]);
  // @ts-expect-error A query is not async.
  run.onQuery('items', async () => ['a']);
  // @ts-expect-error The wrong reply.
  run.onUpdate('add', async () => 1);
});

const plain = workflow(async (run: Run, order: { cents: number }) => {
  const given: { id: string } = await run.receive('any');
  expectTypeOf(await run.receive<number>('any')).toBeNumber();
  expectTypeOf(await run.receive('any', { where: (data: string) => data > '' })).toBeString();
  run.onSignal('any', (data: string) => data);
  run.onUpdate<string>('any', (item) => item.length);
  return { paid: order.cents, at: new Date(), given };
});

const Order = z.object({ cents: z.number().default(1), at: z.string().transform((text) => new Date(text)) });
const checked = workflow({ input: Order }, async (run: Run<typeof Steps>, order) => {
  expectTypeOf(order).toEqualTypeOf<{ cents: number; at: string }>();
  expectTypeOf((await run.child(plain, { cents: 1 }, { commit: true })).at).toBeString();
  expectTypeOf(await run.child(cart)).toBeNull();
  expectTypeOf(await run.child<number>('other')).toBeNumber();
  // @ts-expect-error The wrong input.
  await run.child(plain, { cents: '1' });
  return order.cents;
});
// @ts-expect-error The function gets the date as text.
workflow({ input: Order }, async (_: Run, order: z.output<typeof Order>) => order);
// @ts-expect-error A misspelt option.
workflow({ inptu: Order }, async () => 1);
workflow({ input: Order, lock: (order) => order.at }, async (_: Run, order) => order.cents);
workflow({ lock: (order) => order.seller }, async (_: Run, order: { seller: string }) => order);
// @ts-expect-error An option's function gets the same input.
workflow({ input: Order, lock: (order) => order.seller }, async () => 1);
const named = workflow({ name: 'named' }, async (_: Run, id: string) => id);

export const all: Workflow[] = [cart, plain, checked, named];

export async function callers(engine: Engine, kit: TestEngine, anything: ReturnType<typeof JSON.parse>) {
  expectTypeOf((await (await engine.start(plain, { cents: 1 }, { id: 'a' })).result()).at).toBeString();
  expectTypeOf(await (await kit.start(checked, { at: '2030' })).result()).toBeNumber();
  expectTypeOf(await kit.run(named, 'a').result()).toBeString();
  expectTypeOf(await (await engine.start<number>('plain')).result()).toBeNumber();
  expectTypeOf(await (await engine.start(anything, 1)).result()).toBeUnknown();
  expectTypeOf(await engine.run('a').query<number>('any')).toBeNumber();
  await engine.run(plain, 'a').send({ type: 'any', data: 1 });
  // @ts-expect-error The wrong input.
  await engine.start(plain, { cents: 'ten' });
  // @ts-expect-error No input.
  await engine.start(plain);
  // @ts-expect-error A member that the input lacks.
  await engine.start(plain, { cents: 1, euros: 1 });
  // @ts-expect-error The caller gives what the schema takes.
  await kit.start(checked, { at: new Date() });

  const run = await engine.start(cart);
  await run.send({ type: 'close' });
  await run.send({ type: 'paid', id: 'p', data: { cents: 1, at: new Date() } });
  expectTypeOf(await run.query('items')).toEqualTypeOf<string[]>();
  expectTypeOf(await kit.run(cart, 'a').update('add', 'tea')).toEqualTypeOf<{ at: string }>();
  expectTypeOf(await run.update('clear')).toBeNull();
  // @ts-expect-error A misspelt signal.
  await run.send({ type: 'payed' });
  // @ts-expect-error No data.
  await run.send({ type: 'paid' });
  // @ts-expect-error A misspelt query.
  await run.query('item');
  // @ts-expect-error No input.
  await run.query('has');
  // @ts-expect-error The wrong input.
  await run.update('add', 1);
  return [run] satisfies RunHandle[];
}
