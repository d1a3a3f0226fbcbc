import { expect, test } from 'vitest';
import { codeIn, withOwn } from '../docs/pages.ts';
import { openShell } from '../docs/shell.ts';

async function restock(changes) {
  const command = withOwn(codeIn('examples/restock/README.md', 'restock.yaml'), changes);
  const { stdout, stderr } = await openShell().paste(command);
  return { output: JSON.parse(stdout), stderr };
}

test('it polls quietly until the item is back, and orders it', async () => {
  const { output, stderr } = await restock({ '--verbose': '' });
  expect(output).toMatchObject({ sku: 'lamp', ordered: true });
  expect(stderr).not.toContain('NotYetInStock');
});

test('it gives up after a day', async () => {
  const { output, stderr } = await restock({ lamp: 'sofa' });
  expect(output).toEqual({ sku: 'sofa', ordered: false });
  expect(stderr.match(/attempt \d+ failed with NotYetInStock/g)).toHaveLength(96);
});
