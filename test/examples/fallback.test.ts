import { expect, test } from 'vitest';
import { codeIn } from '../docs/pages.ts';
import { openShell } from '../docs/shell.ts';

test('parcels get the flat rate while the carrier is down, and it is not called while its breaker is open', async () => {
  const { stdout, stderr } = await openShell().paste(codeIn('examples/fallback/README.md', 'quotes.yaml'));
  expect(JSON.parse(stdout).map(({ rate }) => rate)).toEqual(['flat', 'flat', 'flat', 'flat', 'flat', 'live']);
  expect(stderr.match(/attempt 1 failed with CarrierDown/g)).toHaveLength(3);
  expect(stderr.match(/failed with urn:unwind:error:unavailable/g)).toHaveLength(2);
});
