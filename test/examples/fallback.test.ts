import { expect, test } from 'vitest';
import { unwind } from '../support/command.ts';
import { PROJECT, scratchFolder } from '../support/folder.ts';

test('parcels get the flat rate while the carrier is down, and it is not called while its breaker is open', async () => {
  const files = '--steps examples/fallback/steps.js --input-file examples/fallback/input/parcels.json'.split(' ');
  const { exit, stdout, stderr } = await unwind(
    ['run', 'examples/fallback/quotes.yaml', ...files, '--virtual-time', '--db', scratchFolder().path('runs.db')],
    { cwd: PROJECT },
  );
  expect(exit, stderr).toBe(0);
  expect(JSON.parse(stdout).map(({ rate }) => rate)).toEqual(['flat', 'flat', 'flat', 'flat', 'flat', 'live']);
  expect(stderr.match(/attempt 1 failed with CarrierDown/g)).toHaveLength(3);
  expect(stderr.match(/failed with urn:unwind:error:unavailable/g)).toHaveLength(2);
});
