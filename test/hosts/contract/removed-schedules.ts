import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { workflowOf } from '../../dsl/support.ts';
import { prefixOf, scheduled, started } from './schedules.ts';

const ALL_KEYS = "{ every: 1000h, cron: '0 9 1 1 *', after: 1h, on: { one: { with: { type: due } } } }";
const STOPPED = /the schedule of bill has stopped/;

/** `isScheduled` asks the host's own records whether the clock will start `bill` again. */
export function removedSchedules(setUp, isScheduled) {
  async function withBill() {
    const world = await setUp({ replies: { work: [{}] } });
    const bill = world.folder.write('flows/bill.yaml', scheduled('bill', ALL_KEYS));
    world.folder.write('flows/other.yaml', workflowOf('a: { set: {} }', { name: 'other' }));
    const paths = [world.folder.path('flows')];
    await world.reopen({ paths });
    await world.called('work');
    await world.engine.run(`${prefixOf(world)}bill-after-1`).result();
    return { world, bill, paths };
  }

  test('a restart without the file stops its schedule, until the file is back', async () => {
    const { world, bill, paths } = await withBill();
    rmSync(bill);
    await world.reopen({ paths });
    await world.logged(STOPPED);
    expect(await isScheduled(world)).toBe(false);
    await world.engine.publish({ type: 'due', data: 'while removed' });

    world.folder.write('flows/bill.yaml', scheduled('bill', ALL_KEYS));
    await world.reopen({ paths });
    expect(await isScheduled(world)).toBe(true);
    await world.engine.publish({ type: 'due', data: 'when back' });
    const events = () => started(world).flatMap(({ input }) => input[0]?.data ?? []);
    await expect.poll(events).toEqual(['when back']);
  });

  test('a process that loads other workflows leaves a schedule alone', async () => {
    const { world, bill } = await withBill();
    await world.open({ paths: [world.folder.path('flows/other.yaml')] });
    // As on a machine that never had the file.
    rmSync(bill);
    await world.open({ workflows: workflowOf('a: { set: {} }', { name: 'unrelated' }) });
    expect(await isScheduled(world)).toBe(true);
    expect(world.lines.filter(({ message }) => STOPPED.test(message))).toEqual([]);
  });
}
