import { call, undoable } from './support.ts';

// Bugs in code that is written with helpers and loops. Each is a function of `ok`: false plants it, and true corrects it.
// `helpers` is a module of the user's own. `finds` and `lints` are all that the explorer and lint may report.

const POLICIES = `export const early = (step) => ({ undo: { step, after: 'attempt' }, timeout: { attempt: '30s', after: '2m' } });
export const ship = (run, order) => run.steps.ship(order, { commit: true });`;

export const modulesOf = ({ helpers = () => '', body }, ok) => ({
  'policies.ts': POLICIES,
  'helpers.ts': `import { Failure } from 'unwind/workflow';\nimport { early } from './policies.ts';\n${helpers(ok)}`,
  'order.ts': `import { Failure, workflow } from 'unwind/workflow';
import * as help from './helpers.ts';
import { early, ship } from './policies.ts';
export const order = workflow(async (run, order) => {${body(ok)}
});`,
});

const soldOut = (ok) => (ok ? `throw new Failure({ type: 'SoldOut', status: 409 })` : `return 'sold out'`);
const charge = undoable('charge', 'refund', { timeout: { attempt: '30s', after: '2m' } });
const ship = call('ship', { commit: true });
const reject = { raise: { error: { type: 'SoldOut', status: 409 } } };
const TIMEOUT = 'https://serverlessworkflow.io/spec/1.0.0/errors/timeout';

export const SLIPS = {
  'a catch in a helper charges again': {
    finds: ['effect-repeated charge', 'unknown-outcome charge'],
    lints: ['effect-repeated helpers.ts'],
    helpers: (ok) => `const charge = ({ steps }, order) => steps.charge(order, early('refund'));
export async function pay(run, order) {
  try { await ${ok ? 'run.scope((inner) => charge(inner, order))' : 'charge(run, order)'}; } catch (error) {
    if (!Failure.find(error, 'timeout')) throw error;
    await charge(run, order);
  }
}`,
    body: () => `await help.pay(run, order); await ship(run, order);`,
  },

  'a loop that retries by hand charges an item twice': {
    finds: ['effect-repeated charge', 'unknown-outcome charge'],
    lints: ['effect-repeated order.ts'],
    helpers: (ok) => `export async function persist(run, action) {
  for (let attempt = 1; ; attempt++) {
    try { return await ${ok ? 'run.scope(action)' : 'action(run)'}; } catch (error) { if (attempt === 2) throw error; }
  }
}`,
    body: () => `
for (const item of order.items) await help.persist(run, (inner) => inner.steps.charge(item, early('refund')));
await ship(run, order);`,
  },

  'the payment is made again because the step after it failed': {
    finds: ['effect-repeated charge', 'unknown-outcome charge'],
    lints: ['effect-repeated helpers.ts'],
    helpers: () => `export async function buy({ steps }, order) {
  await steps.charge(order, early('refund'));
  await steps.verify(order, { readOnly: true });
}`,
    body: (ok) => `
try { await ${ok ? 'run.scope((inner) => help.buy(inner, order))' : 'help.buy(run, order)'}; } catch { await help.buy(run, order); }
await ship(run, order);`,
  },

  'a return in a loop leaves the payment standing': {
    finds: ['ended-early charge'],
    lints: ['end-with-undos order.ts'],
    helpers: () => `export const pay = (run, order) => run.steps.charge(order, early('refund'));
export const lookUp = ({ steps }, item) => steps.look(item, { readOnly: true });`,
    body: (ok) => `
await help.pay(run, order);
for (const item of order.items) {
  const stock = await help.lookUp(run, item);
  if (!stock.isLeft) ${soldOut(ok)};
}
await ship(run, order);`,
  },

  'a helper that the workflow ends with gives up after the payment': {
    finds: ['ended-early charge'],
    lints: ['end-with-undos helpers.ts'],
    helpers: (ok) => `export async function fulfil({ steps }, order) {
  const { isTaken } = await steps.take(order, early('putBack'));
  if (!isTaken) ${soldOut(ok)};
  await steps.ship(order, { commit: true });
  return 'shipped';
}`,
    body: () => `await run.steps.charge(order, early('refund'));\nreturn help.fulfil(run, order);`,
  },

  'a helper in a loop holds stock that nothing releases': {
    finds: ['effect-left hold', 'unknown-outcome hold'],
    lints: ['effect-without-undo helpers.ts'],
    helpers: (ok) => `export async function holdAll({ steps }, items) {
  for (const item of items) await steps.hold(item, ${ok ? "early('release')" : '{}'});
}`,
    body: () => `await help.holdAll(run, order.items); await ship(run, order);`,
  },
};

export const FILE_SLIPS = {
  'a handler charges again': {
    finds: ['effect-repeated again', 'unknown-outcome charge'],
    lints: ['effect-repeated'],
    tasks: (ok) => [
      {
        pay: {
          try: [ok ? charge : { charge: { ...charge.charge, undo: charge.charge.undo.do } }],
          catch: { errors: { with: { type: TIMEOUT } }, do: [{ again: charge.charge }] },
        },
      },
      ship,
    ],
  },

  'a branch gives up after the payment': {
    finds: ['ended-early charge'],
    lints: ['end-with-undos'],
    tasks: (ok) => [
      charge,
      call('look', { readOnly: true }),
      { decide: { switch: [{ gone: { when: '${ .isLeft | not }', then: 'soldOut' } }] } },
      { ship: { ...ship.ship, then: 'end' } },
      { soldOut: ok ? reject : { set: { status: 'sold out' } } },
    ],
  },
};
