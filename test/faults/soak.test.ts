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

const inDoubt = (...flags) =>
  startNode(['bench/soak/soak.js', '--doubt', '--sagas', '40', ...flags], { cwd: PROJECT }).result;

test('where retries end in doubt, a reconciler balances the ledger and no run needs a person', async () => {
  const { exit, stdout, stderr } = await inDoubt('--kills', '2');
  expect([exit, stderr]).toEqual([0, '']);
  const counts = JSON.parse(stdout);
  expect([counts.completed + counts.faulted + (counts.cancelled ?? 0), counts.kills]).toEqual([40, 2]);
  for (const name of ['neverAnswered', 'neverReceived', 'landedLate', 'questions'])
    expect(counts[name], name).toBeGreaterThan(0);
});

test('without the reconciler, the same faults fail the audit', async () => {
  const { exit, stderr } = await inDoubt('--kills', '0', '--no-reconciler');
  expect(exit).toBe(1);
  expect(stderr).toMatch(/[1-9]\d* runs need a person, and [1-9]\d* orders are half done/);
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
