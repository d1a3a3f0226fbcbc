import { expect, test } from 'vitest';
import { startNode } from '../support/command.ts';
import { PROJECT } from '../support/folder.ts';

test('a short soak loses no run, repeats no recorded step, and balances the ledger', async () => {
  const soak = startNode(['bench/soak/soak.js', '--sagas', '100', '--kills', '4'], { cwd: PROJECT });
  const { exit, stdout, stderr } = await soak.result;
  expect([exit, stderr]).toEqual([0, '']);
  const { completed, faulted, cancelled = 0, kills, droppedReplies } = JSON.parse(stdout);
  expect([completed + faulted + cancelled, kills, droppedReplies > 0]).toEqual([100, 4, true]);
});

test(
  'so does one on PostgreSQL, with a long pause, a partition and a crash of the server',
  { timeout: 180_000 },
  async () => {
    const soak = startNode(['bench/soak/soak.js', '--postgres', '--sagas', '100', '--kills', '3'], { cwd: PROJECT });
    const { exit, stdout, stderr } = await soak.result;
    expect([exit, stderr]).toEqual([0, '']);
    const { completed, faulted, cancelled = 0, ...faults } = JSON.parse(stdout);
    expect([completed + faulted + cancelled, faults]).toMatchObject([100, { kills: 3, partitions: 1, restarts: 1 }]);
  },
);
