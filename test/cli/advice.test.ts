import { expect, test } from 'vitest';
import { adviceFor } from '../../src/cli/advice.ts';

const doubt = (id, more) => ({ id, kind: 'unknown-outcome', idempotencyKey: id, ...more });
const failure = { id: 'failure', kind: 'past-commit', idempotencyKey: 'own' };
const retriesFor = (...incidents) =>
  adviceFor({ id: 'order-1', incidents, status: 'blocked' }, {}).filter((line) => line.includes(' retry '));

test.each([
  ['2000-01-01T00:00:00Z', true],
  ['3000-01-01T00:00:00Z', false],
])('the retry of a key that expires at %s needs --past-window: %s', (keyExpiresAt, needsFlag) => {
  expect(retriesFor(doubt('one', { keyExpiresAt })).map((line) => line.includes('--past-window'))).toEqual([needsFlag]);
});

test('the call that failed past the point of no return is retried from that failure alone', () => {
  expect(retriesFor(doubt('own'), failure)).toEqual([expect.stringMatching(/failure .*# to try/)]);
});

test('that retry comes after the repairs of other calls', () => {
  expect(retriesFor(doubt('other'), failure)).toEqual([
    expect.stringMatching(/other .*# to send/),
    expect.stringMatching(/failure .*# after the other repairs/),
  ]);
});
