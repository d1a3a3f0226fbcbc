import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { BOOM, playTasks, standard } from './support.ts';

const SECRETS = { token: 'open-sesame', db: '{"password":"hunter22","live":false}' };
const world = (functions = '') => ({
  more: `use: { secrets: [token, db], functions: { ${functions} } }`,
  secrets: (name) => SECRETS[name],
  replies: { a: [(input) => input] },
});
const HOLD = "hold: { set: { t: '${ $secrets.token }', live: '${ $secrets.db.live }', n: 1 } }";

test.each([
  ['$secrets.token', 'open-sesame'],
  ['$secrets.db.password', 'hunter22'],
  ['.t', 'open-sesame'],
  ['"Bearer \\(.t)"', 'Bearer open-sesame'],
  ['.t | length', 11],
  ['.t | ascii_upcase', 'OPEN-SESAME'],
  ['[.t | strings]', ['open-sesame']],
  ['.live // "no"', 'no'],
  ['if .live then 1 else 2 end', 2],
])('a step is given ${ %s }, and no secret is stored', async (source, value) => {
  const { calls, folder, lines } = await playTasks([HOLD, `a: { call: a, with: { v: '\${ ${source} }' } }`], world());
  expect(calls[0].input).toEqual({ v: value });
  const stored = readdirSync(folder.root)
    .filter((name) => /^runs\.db(-wal)?$/.test(name))
    .map((name) => readFileSync(folder.path(name), 'latin1'));
  expect(stored.join() + JSON.stringify(lines)).not.toMatch(/open-sesame|hunter22/i);
});

test('a secret passes through data of any size, and into an undo', async () => {
  const { calls } = await playTasks(
    [
      HOLD,
      "more: { set: '. + { l: [range(500)] } | .n += 1 | del(.live)', undo: [ a: { call: a, with: '${ [.t, .n] }' } ] }",
      BOOM,
    ],
    world(),
  );
  expect(calls[0].input).toEqual(['open-sesame', 2]);
});

test.each([
  "x: { set: '.t | length' }",
  "x: { set: 'try (.t | trim) catch 0' }",
  'x: { if: .t == "open-sesame", set: {} }',
  'x: { if: .live, set: {} }',
  'x: { if: $secrets.db.live, set: {} }',
  'x: { switch: [ on: { when: .live, then: end } ] }',
  "x: { wait: '${ .t }' }",
  'x: { call: a, idempotency: { key: .t } }',
  `x: { call: f, with: { flag: '\${ .t == "other" }' } }`,
])('%s is an error', async (task) => {
  const { error, calls } = await playTasks([HOLD, task], world('f: { if: .flag, call: a }'));
  expect(error).toMatchObject({
    type: standard('expression'),
    detail: expect.stringContaining('computes on a secret'),
  });
  expect(calls).toEqual([]);
});

test("another run's reference is only text", async () => {
  const { output } = await playTasks(HOLD, world());
  const { calls } = await playTasks("a: { call: a, with: '${ .t }' }", { ...world(), input: output });
  expect(calls[0].input).toMatch(/^<secret /);
});

test('a secret with no value is a configuration error', async () => {
  const { error } = await playTasks("a: { call: a, with: '${ $secrets.token }' }", {
    ...world(),
    secrets: () => undefined,
  });
  expect(error).toMatchObject({ type: standard('configuration'), retryable: false });
});
