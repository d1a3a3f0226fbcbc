import { setImmediate as turn } from 'node:timers/promises';
import Database from 'better-sqlite3';
import { defineStep, defineSteps, Failure } from 'unwind';
import { checkStep } from 'unwind/testing';
import { expect, onTestFinished, test } from 'vitest';
import { PROMISES } from '../../../src/verify/promises/report.ts';
import { brokenBy, newOrder } from './support.ts';

const refusal = (detail) => new Failure({ status: 409, detail, retryable: false });

/** A check of steps on a SQLite table. `change` gives the steps that take the place of the correct ones. */
function onTable(change = () => ({}), options = {}) {
  const db = new Database(':memory:');
  onTestFinished(() => void db.close());
  db.exec('CREATE TABLE entries (id INTEGER PRIMARY KEY, key TEXT, kind TEXT, orderId TEXT, cents INTEGER)');
  const find = (key, kind) => db.prepare('SELECT * FROM entries WHERE key = ? AND kind = ?').get(key, kind);
  const add = (key, kind, orderId, cents) =>
    db.prepare('INSERT INTO entries VALUES (NULL, ?, ?, ?, ?) RETURNING *').get(key, kind, orderId, cents);
  const correct = {
    charge({ id, cents }, { idempotencyKey: key }) {
      if (find(key, 'refund')) throw refusal('it was refunded');
      return { id: (find(key, 'charge') ?? add(key, 'charge', id, cents)).id };
    },
    refund({ input, idempotencyKey: key }) {
      if (!find(key, 'refund')) add(key, 'refund', input.id, -(find(key, 'charge')?.cents ?? 0));
    },
    findCharge({ idempotencyKey: key }) {
      const charge = find(key, 'charge');
      return charge ? { happened: true, output: { id: charge.id } } : { happened: false };
    },
  };
  return {
    steps: { ...correct, ...change({ db, find, add, ...correct }) },
    step: 'charge',
    undo: { step: 'refund', after: 'attempt' },
    reconcile: 'findCharge',
    input: newOrder,
    read: ({ id }) => db.prepare('SELECT total(cents) FROM entries WHERE orderId = ?').pluck().get(id),
    ...options,
  };
}

/** For each promise, steps that break it and no other. `rollback` needs PostgreSQL, and is tested with transactions. */
const MISTAKES = {
  effect: () => ({ charge: () => ({ id: 1 }) }),
  undo: ({ add }) => ({ refund: ({ input, idempotencyKey: key }) => void add(key, 'refund', input.id, -1) }),
  repeat: ({ add, db }) => ({
    charge: ({ id, cents }, { idempotencyKey: key }) => {
      const isRefunded = db.prepare("SELECT 1 FROM entries WHERE key = ? AND kind = 'refund'").get(key);
      return { id: add(key, 'charge', id, isRefunded ? 0 : cents).id };
    },
  }),
  'repeat-output': ({ find, charge }) => ({
    charge: (order, step) => (find(step.idempotencyKey, 'charge') ? { isDuplicate: true } : charge(order, step)),
  }),
  concurrent: ({ find, add, charge }) => ({
    async charge(order, step) {
      const key = step.idempotencyKey;
      if (find(key, 'charge') || find(key, 'refund')) return charge(order, step);
      await turn();
      return { id: add(key, 'charge', order.id, order.cents).id };
    },
  }),
  'undo-repeat': ({ find, add }) => ({
    refund: ({ input, idempotencyKey: key }) => void add(key, 'refund', input.id, -(find(key, 'charge')?.cents ?? 0)),
  }),
  'undo-concurrent': ({ find, add }) => ({
    async refund({ input, idempotencyKey: key }) {
      if (find(key, 'refund')) return;
      await turn();
      add(key, 'refund', input.id, -(find(key, 'charge')?.cents ?? 0));
    },
  }),
  'undo-nothing': ({ find, add }) => ({
    refund: ({ input, idempotencyKey: key }) =>
      void (find(key, 'refund') ?? add(key, 'refund', input.id, -input.cents)),
  }),
  'undo-unanswered': ({ find, add }) => ({
    refund: ({ input, output, idempotencyKey: key }) =>
      void (find(key, 'refund') ?? add(key, 'refund', input.id, output ? -input.cents : 0)),
  }),
  'late-effect': ({ find, refund }) => ({ refund: (facts) => find(facts.idempotencyKey, 'charge') && refund(facts) }),
  'late-repeat': ({ db, refund }) => ({
    refund(facts) {
      const { changes } = db.prepare("DELETE FROM entries WHERE key = ? AND kind = 'charge'").run(facts.idempotencyKey);
      if (changes === 0) refund(facts);
    },
  }),
  'reconcile-before': ({ findCharge }) => ({
    findCharge(question) {
      if (!findCharge(question).happened) throw refusal('no such charge');
      return findCharge(question);
    },
  }),
  'reconcile-after': () => ({ findCharge: () => ({ happened: false }) }),
  'reconcile-output': ({ findCharge }) => ({ findCharge: (question) => ({ happened: findCharge(question).happened }) }),
  'reconcile-key': ({ db }) => ({
    findCharge({ input }) {
      const output = db.prepare("SELECT id FROM entries WHERE orderId = ? AND kind = 'charge'").get(input.id);
      return { happened: output !== undefined, output };
    },
  }),
  'reconcile-read-only': ({ add, findCharge }) => ({
    findCharge: (question) => (add('', 'fee', question.input.id, 1), findCharge(question)),
  }),
};

test('correct steps keep every promise', async () => {
  const { kept, skipped } = await checkStep(onTable());
  expect(skipped).toEqual({ rollback: 'the step is not transactional' });
  expect(kept).toEqual(Object.keys(MISTAKES));
  expect(kept).toEqual(Object.keys(PROMISES).filter((promise) => promise !== 'rollback'));
});

test.each(Object.keys(MISTAKES))('a step that breaks only %s is told so', async (promise) => {
  expect(await brokenBy(onTable(MISTAKES[promise]))).toEqual([promise]);
});

test('the error says what was seen and what to do, for each broken promise', async () => {
  const both = (table) => ({ ...MISTAKES.repeat(table), ...MISTAKES['reconcile-after']() });
  const { message } = await checkStep(onTable(both)).catch((error) => error);
  expect(message.split('\n\n')).toEqual([
    'charge breaks 2 promises',
    `repeat: \`read\` gave 0 at first, 900 after the step, and 1800 after it was sent again under the same key.\n  ${PROMISES.repeat}`,
    `reconcile-after: the step had its effect, and the reconciler answered {"happened":false}.\n  ${PROMISES['reconcile-after']}`,
  ]);
});

test('a step that refuses its own key breaks `repeat`', async () => {
  const refusing = ({ find, charge }) => ({
    charge: (order, step) =>
      find(step.idempotencyKey, 'charge') ? Promise.reject(refusal('duplicate')) : charge(order, step),
  });
  expect(await brokenBy(onTable(refusing))).toEqual(['repeat']);
});

test('a sandbox that fails each first attempt neither raises an alarm nor hides a mistake', async () => {
  const flaky = (change) => (table) => {
    const { charge, refund } = { ...table, ...change?.(table) };
    const failFirst = (run) => (input, step) =>
      step.attempt === 1 ? Promise.reject(new Failure({ status: 503, retryAfter: 0 })) : run(input, step);
    return { charge: failFirst(charge), refund: failFirst(refund) };
  };
  expect(await brokenBy(onTable(flaky()))).toEqual([]);
  expect(await brokenBy(onTable(flaky(MISTAKES.repeat)))).toEqual(['repeat']);
  expect(await brokenBy(onTable(flaky(MISTAKES['undo-repeat'])))).toEqual(['undo-repeat']);
});

test('`read` may give one total for all inputs', async () => {
  const withTotal = (change) => {
    let table;
    const read = () => table.db.prepare('SELECT total(cents) FROM entries').pluck().get();
    return onTable((given) => change?.((table = given)) ?? ((table = given), {}), { read });
  };
  expect(await brokenBy(withTotal())).toEqual([]);
  expect(await brokenBy(withTotal(MISTAKES['late-effect']))).toEqual(['late-effect']);
});

test('what a call does not rely on is skipped, with the reason', async () => {
  const skippedWith = async (change, options) => (await checkStep(onTable(change, options))).skipped;
  expect(await skippedWith(MISTAKES['undo-nothing'], { undo: 'refund', reconcile: undefined })).toMatchObject({
    'undo-nothing': 'the undo runs only after a success',
    'undo-unanswered': 'the undo runs only after a success',
    'late-effect': 'the undo runs only after a success',
    'reconcile-key': 'the call has no reconciler',
  });
  expect(await skippedWith(MISTAKES.undo, { undo: undefined })).toMatchObject({
    'late-repeat': 'the call has no undo',
  });
  const undo = { step: 'refund', after: 'attempt', settle: '1h' };
  expect(await skippedWith(MISTAKES['late-effect'], { undo })).toMatchObject({
    'late-effect': '`settle` says how long to wait for it',
  });
  expect(await skippedWith(MISTAKES.repeat, { ignore: ['repeat'] })).toMatchObject({
    repeat: 'it is ignored',
    concurrent: '`repeat` is broken',
  });
});

test('a search that lags needs `settle`', async () => {
  const lagging = ({ findCharge }) => {
    const asked = new Set();
    return {
      findCharge: (question) =>
        asked.has(question.idempotencyKey)
          ? findCharge(question)
          : (asked.add(question.idempotencyKey), { happened: false }),
    };
  };
  expect(await brokenBy(onTable(lagging))).toEqual(['reconcile-after']);
  expect(await brokenBy(onTable(lagging, { reconcile: { step: 'findCharge', settle: '1h' } }))).toEqual([]);
});

test("it takes a factory, the reconciler of a step's definition and an undo's `with`, and closes the factory", async () => {
  let closed = 0;
  const { steps, ...check } = onTable(MISTAKES['reconcile-output'], { reconcile: undefined });
  const factory = defineSteps(({ onClose }) => {
    onClose(() => void closed++);
    const refund = ([input, idempotencyKey]) => steps.refund({ input, idempotencyKey });
    return { ...steps, refund, charge: defineStep({ reconcile: 'findCharge' }, steps.charge) };
  });
  const undo = { ...check.undo, with: ({ input, idempotencyKey }) => [input, idempotencyKey] };
  expect([await brokenBy({ ...check, steps: factory, undo }), closed]).toEqual([['reconcile-output'], 1]);
});

test('a report shows no secret', async () => {
  const secret = 'sk_test_4f9a8b7c6d5e4f3a';
  const leaking = ({ charge }) => ({
    charge: async (order, step) => ({ ...charge(order, step), token: `${await step.secret('bank')} ${step.attempt}` }),
    findCharge: async (_, step) => Promise.reject(refusal(`bad token ${await step.secret('bank')}`)),
  });
  const { message } = await checkStep(onTable(leaking, { secrets: () => secret })).catch((error) => error);
  expect(message).toMatch(/repeat-output: .*token[^]*bad token/);
  expect(message).not.toContain(secret);
});

test.each([
  [{ step: 'chrage' }, 'there is no step "chrage"'],
  [{ undo: 'refnud' }, 'there is no step "refnud"'],
  [{ reconcile: { step: 'find' } }, 'there is no step "find"'],
  [{ undo: { step: 'refund', after: 'never' } }, 'after'],
  [{ step: undefined }, 'give `steps` and the name of a `step`'],
  [{ reconciler: 'findCharge' }, 'reconciler'],
  [{ input: {} }, '`input` is a function'],
  [{ read: undefined }, '`read` is a function'],
  [{ read: () => '900' }, "`read` failed: it must give a number, and gave '900'"],
  [{ read: () => null }, '`read` failed: it must give a number, and gave null'],
  [{ read: () => Promise.reject(new Error('no route')) }, '`read` failed: no route'],
  [{ ignore: ['repaet'] }, 'there is no promise "repaet"'],
  [{ ignore: ['effect'] }, '`effect` cannot be ignored'],
  [{ steps: { charge: defineStep({ transaction: true }, () => {}), refund() {}, findCharge() {} } }, 'give `db`'],
])('it refuses %o', async (options, message) => {
  await expect(checkStep(onTable(undefined, options))).rejects.toMatchObject({
    code: 'invalid',
    message: expect.stringContaining(message),
  });
});
