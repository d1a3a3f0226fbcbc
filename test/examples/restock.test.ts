import { expect, test } from 'vitest';
import { unwind } from '../support/command.ts';
import { PROJECT, scratchFolder } from '../support/folder.ts';

async function restock(sku, ...more) {
  const command = 'run examples/restock/restock.yaml --steps examples/restock/steps.js --virtual-time'.split(' ');
  const options = ['--db', scratchFolder().path('runs.db'), '--input', JSON.stringify({ sku }), ...more];
  const { exit, stdout, stderr } = await unwind([...command, ...options], { cwd: PROJECT });
  expect(exit, stderr).toBe(0);
  return { output: JSON.parse(stdout), stderr };
}

test('it polls quietly until the item is back, and orders it', async () => {
  const { output, stderr } = await restock('lamp');
  expect(output).toMatchObject({ sku: 'lamp', ordered: true });
  expect(stderr).not.toContain('NotYetInStock');
});

test('it gives up after a day', async () => {
  const { output, stderr } = await restock('sofa', '--verbose');
  expect(output).toEqual({ sku: 'sofa', ordered: false });
  expect(stderr.match(/attempt \d+ failed with NotYetInStock/g)).toHaveLength(96);
});
