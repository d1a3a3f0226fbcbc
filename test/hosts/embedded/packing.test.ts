import { expect, test } from 'vitest';
import { outlineOf, pack, unpack } from '../../../src/hosts/embedded/storage/packing.ts';
import { redact } from '../../../src/hosts/journal/redact.ts';

const task = { t: 'note', note: { kind: 'task', name: 'pay', task: '/do/0/pay' } };
const step = {
  t: 'step',
  id: '/pay',
  task: '/do/0/pay',
  step: 'charge',
  input: null,
  keySeed: 'seed',
  undo: undefined,
};
const attempt = { t: 'attempt', id: '/pay', at: 2, limit: 3 };
const info = { id: 'order-1', workflow: 'checkout', nonce: 'nonce', input: [1], startedAt: 1 };

const PLAIN = [
  { t: 'begin', at: 1 },
  task,
  step,
  { ...attempt, limit: undefined },
  attempt,
  { t: 'outcome', id: '/pay', at: 3, outcome: { status: 'succeeded', output: [0, 1] } },
  { t: 'start', info },
  { t: 'start', info: { ...info, definition: 'hash' } },
  { t: 'close', at: 4, ending: { status: 'completed', output: [2] } },
];
const stored = (...entries) => JSON.parse(JSON.stringify(pack(entries)));

test.each(PLAIN)('a plain $t is stored as a list, and loses no member that is added to it', (entry) => {
  expect(stored(entry)[0]).toBeInstanceOf(Array);
  const inner = ['note', 'outcome', 'info', 'ending'].filter((name) => name in entry);
  const wider = inner.map((name) => ({ ...entry, [name]: { ...entry[name], keptUntil: 0 } }));
  for (const one of [entry, { ...entry, copy: true }, ...wider]) expect(unpack(stored(one))).toEqual([one]);
});

test('a task, its step and the attempt share one list', () => {
  expect(stored(task, step, attempt)).toHaveLength(1);
});

test('every three entries come back as they were, whether or not they belong together', () => {
  const others = [
    { ...task, note: { ...task.note, task: '/do/1/ship' } },
    { ...step, id: '/ship' },
    { ...attempt, id: '/other' },
    ...[task, step, attempt].map((entry) => ({ ...entry, copy: true })),
  ];
  const entries = [...PLAIN, ...others];
  const rows = entries.flatMap((a) => entries.flatMap((b) => entries.map((c) => [a, b, c])));
  expect(rows.map((row) => unpack(stored(...row)))).toEqual(rows);
});

test('an outline has no user data, and reads back as the redacted entries', () => {
  const secret = 'card-4242';
  const plan = { work: { step: 'refund', input: secret } };
  const rows = [
    ...PLAIN.map((entry) => [entry]),
    [{ ...step, input: secret, keySeed: secret }],
    [task, { ...step, input: secret, keySeed: secret, plan }, attempt],
    [{ t: 'outcome', id: '/pay', at: 3, outcome: { status: 'succeeded', output: secret, sentAt: 2, keptUntil: 9 } }],
    [{ t: 'outcome', id: '/pay', at: 3, outcome: { status: 'failed', error: { type: 'No', detail: secret } } }],
    [{ t: 'start', info: { ...info, input: secret, nonce: secret } }],
    [{ t: 'close', at: 4, ending: { status: 'completed', output: secret } }],
  ];
  for (const row of rows) {
    const text = JSON.stringify(pack(row).map(outlineOf));
    expect(text).not.toContain(secret);
    expect(unpack(JSON.parse(text)).map(redact)).toEqual(row.map(redact));
  }
});
