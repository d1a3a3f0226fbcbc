import { describe, expect, test } from 'vitest';
import { hang, permanent, throttled } from '../support/steps.ts';
import { gaps, playTasks, standard } from './support.ts';

const THREE = 'limit: { attempt: { count: 3 } }';
const ONCE = 'retry: { limit: { attempt: { count: 1 } } }';
const failing = { replies: { a: [throttled()] } };

describe.each([
  ['retry on a call', (policy) => `a: { call: a, retry: ${policy} }`],
  ['catch.retry', (policy) => `t: { try: [ a: { call: a } ], catch: { retry: ${policy} } }`],
])('%s', (_, task) => {
  test.each([
    [THREE, [1, 1, 1]],
    ['limit: { attempt: { count: 0 } }', []],
    [`delay: 10s, backoff: { constant: {} }, ${THREE}`, [10, 10, 10]],
    [`delay: 10s, backoff: { linear: {} }, ${THREE}`, [10, 20, 30]],
    [`delay: 10s, backoff: { linear: { max: 15s } }, ${THREE}`, [10, 15, 15]],
    [`delay: 10s, backoff: { exponential: {} }, ${THREE}`, [10, 20, 40]],
    [`delay: 10s, backoff: { exponential: { factor: 3, max: 1m } }, ${THREE}`, [10, 30, 60]],
    [`delay: 10s, jitter: { from: 5s, to: 5s }, ${THREE}`, [15, 15, 15]],
    [`delay: '\${ "7s" }', ${THREE}`, [7, 7, 7]],
    ['delay: 10s, limit: { duration: 25s }', [10, 10]],
    [`when: .status == 429 and $context.stop == null, ${THREE}`, [1, 1, 1]],
    ['when: $error.status == 500', []],
    ['exceptWhen: .status == 429', []],
  ])('{ %s } waits %j, under one key, and gives the last error', async (policy, delays) => {
    const { attempts, error, calls } = await playTasks(task(`{ ${policy} }`), failing);
    expect(gaps(attempts)).toEqual(delays);
    expect(error.type).toBe('Throttled');
    expect(new Set(calls.map(({ key }) => key)).size).toBe(1);
  });

  test('retryAfter replaces one delay of a named policy', async () => {
    const replies = { a: [throttled({ retryAfter: '1m' }), throttled(), 'done'] };
    const { attempts, output } = await playTasks(task('p'), {
      more: 'use: { retries: { p: { delay: 5s } } }',
      replies,
    });
    expect([gaps(attempts), output]).toEqual([[60, 5], 'done']);
  });

  test('limit.attempt.duration times out each attempt', async () => {
    const { error } = await playTasks(task('{ limit: { attempt: { count: 1, duration: 20ms } } }'), {
      replies: { a: [hang] },
    });
    expect(error.type).toBe(standard('timeout'));
  });

  test('the count starts afresh on each entry', async () => {
    const replies = { a: [throttled(), 1, throttled(), 2] };
    expect(
      (
        await playTasks(`f: { for: { in: [1, 2] }, do: [ ${task('{ limit: { attempt: { count: 1 } } }')} ] }`, {
          replies,
        })
      ).output,
    ).toBe(2);
  });
});

test.each([
  ['a: { call: a }', throttled(), 1],
  [`a: { call: a, ${ONCE} }`, permanent(), 1],
  [`t: { try: [ a: { call: a } ], catch: { ${ONCE} } }`, permanent(), 2],
  [`t: { try: [ a: { call: a, ${ONCE} } ], catch: { ${ONCE} } }`, throttled(), 4],
])('%s, failing with %s, makes %i attempts', async (task, reply, count) => {
  expect((await playTasks(task, { replies: { a: [reply] } })).calls).toHaveLength(count);
});

test.each([
  ['as: e', 'faulted', ['a', 'a']],
  ['do: [ b: { call: b } ]', 'completed', ['a', 'a', 'b']],
  ['then: continue', 'completed', ['a', 'a']],
  ['export: { as: $context }', 'completed', ['a', 'a']],
])('once retries are used up, a catch with %s leaves the run %s', async (clause, ending, steps) => {
  const { status, order } = await playTasks(`t: { try: [ a: { call: a } ], catch: { ${ONCE}, ${clause} } }`, {
    replies: { a: [throttled()], b: [1] },
  });
  expect([status, order()]).toEqual([ending, steps]);
});

test('timeout.after ends the retries as soon as none can start in time', async () => {
  const { attempts, error } = await playTasks('a: { call: a, retry: { delay: 40s }, timeout: { after: 1m } }', failing);
  expect(gaps(attempts)).toEqual([40]);
  expect(error).toMatchObject({ type: standard('timeout'), cause: { type: 'Throttled' } });
});

test.each(['attempt', 'heartbeat'])('timeout.%s ends an attempt, which is retried', async (kind) => {
  const { attempts } = await playTasks(`a: { call: a, ${ONCE}, timeout: { ${kind}: 20ms } }`, {
    replies: { a: [hang] },
  });
  expect(attempts.map(({ error }) => error.type)).toEqual([standard('timeout'), standard('timeout')]);
});
