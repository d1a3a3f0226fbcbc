import { Failure, workflow } from 'unwind/workflow';
import { call, early, fileOf, undoable } from './support.ts';

// Bugs that need two runs. Each is a function of `ok`: false plants it, and true corrects it.

export const refusal = (type) => new Failure({ type, status: 409, retryable: false });

/**
 * Fakes over `state`. Each of `effects` happens once for a key, and each of `undos` takes that back once, or keeps it from
 * happening later. So one run alone is always right.
 */
export function services(state, { reads = {}, effects = {}, undos = {} }, invariant) {
  const answers = new Map();
  const undone = new Set();
  const once =
    (effect) =>
    (input, { idempotencyKey: key }) => {
      if (!answers.has(key) && !undone.has(key)) answers.set(key, effect(input) ?? null);
      return answers.get(key);
    };
  const back =
    (undo) =>
    ({ input, idempotencyKey: key }) => {
      if (answers.has(key) && !undone.has(key)) undo(input, answers.get(key));
      undone.add(key);
    };
  const wrapped = (table, wrap) => Object.fromEntries(Object.entries(table).map(([name, step]) => [name, wrap(step)]));
  const steps = { ...reads, ...wrapped(effects, once), ...wrapped(undos, back) };
  return { state: { held: state, answers, undone }, steps, invariant };
}

const completed = (endings) => endings.filter(({ status }) => status === 'completed').length;
const READ = { readOnly: true };
const LAST = { commit: true };
export const lockedBy = (lock) => ({
  document: { dsl: '1.0.3', namespace: 'test', name: 'saga', version: '1.0.0', metadata: lock ? { lock } : {} },
});

export function giftCard() {
  const card = { cents: 100 };
  const steps = {
    reads: { readCard: () => ({ cents: card.cents }) },
    effects: { writeCard: ({ cents }) => void (card.cents = cents) },
  };
  return services(card, steps, (...endings) => completed(endings) < endings.length || card.cents === 50);
}

async function spend({ steps }, card, cents) {
  const before = await steps.readCard({ card }, READ);
  await steps.writeCard({ card, cents: before.cents - cents }, LAST);
}

export const RACES = {
  'an update is lost': {
    inputs: [
      { card: 'gift', prices: [10, 20] },
      { card: 'gift', prices: [20] },
    ],
    fakes: giftCard,
    faults: 0,
    code: (ok) =>
      workflow(ok ? { lock: ({ card }) => card } : {}, async (run, { card, prices }) => {
        for (const price of prices) await spend(run, card, price);
      }),
    file: (ok) =>
      fileOf(
        [
          {
            pay: {
              for: { each: 'price', in: '.prices' },
              do: [call('readCard', READ), call('writeCard', { with: { cents: '${ .cents - $price }' }, ...LAST })],
            },
          },
        ],
        lockedBy(ok && '${ .card }'),
      ),
  },

  'an undo puts back the count that it saw, and with it what another run has taken': {
    inputs: [{ skus: ['mug'] }, { skus: ['mug'] }],
    faults: 1,
    fakes() {
      const stock = { mug: 5 };
      const steps = {
        effects: { take: ({ sku }) => ({ before: stock[sku]-- }), pay() {} },
        undos: {
          restore: ({ sku }, { before }) => (stock[sku] = before),
          putBack: ({ sku }) => stock[sku]++,
          refund() {},
        },
      };
      return services(stock, steps, (...endings) => stock.mug === 5 - completed(endings));
    },
    code(ok) {
      const takeAll = async (steps, skus) => {
        for (const sku of skus) await steps.take({ sku }, early(ok ? 'putBack' : 'restore'));
      };
      return workflow(async ({ steps }, order) => {
        await takeAll(steps, order.skus);
        await steps.pay(order, early('refund'));
      });
    },
    file: (ok) =>
      fileOf([
        {
          takeAll: {
            for: { each: 'sku', in: '.skus' },
            do: [undoable('take', ok ? 'putBack' : 'restore', { with: { sku: '${ $sku }' } })],
          },
        },
        undoable('pay', 'refund'),
      ]),
  },

  'two orders get the last item': {
    inputs: [{ skus: ['mug', 'lamp'] }, { skus: ['lamp'] }],
    faults: 1,
    fakes() {
      const stock = { mug: 5, lamp: 1 };
      const take = ({ sku }) => void stock[sku]--;
      const takeIfLeft = ({ sku }) => {
        if (stock[sku] === 0) throw refusal('SoldOut');
        take({ sku });
      };
      const steps = {
        reads: { count: ({ sku }) => stock[sku] },
        effects: { take, takeIfLeft },
        undos: { putBack: ({ sku }) => stock[sku]++ },
      };
      return services(stock, steps, () => stock.lamp >= 0);
    },
    code(ok) {
      const reserve = async (steps, sku) => {
        if (ok) return steps.takeIfLeft({ sku }, early('putBack'));
        if ((await steps.count({ sku }, READ)) === 0) throw refusal('SoldOut');
        return steps.take({ sku }, early('putBack'));
      };
      return workflow(async ({ steps }, { skus }) => {
        for (const sku of skus) await reserve(steps, sku);
      });
    },
  },

  'the lock is on the customer, and two customers use one coupon': {
    inputs: [
      { customer: 'a', coupons: ['once'] },
      { customer: 'b', coupons: ['once'] },
    ],
    faults: 1,
    fakes() {
      const uses = { once: 0 };
      const steps = {
        reads: { isUsed: ({ coupon }) => uses[coupon] > 0 },
        effects: { redeem: ({ coupon }) => void uses[coupon]++ },
        undos: { giveBack: ({ coupon }) => uses[coupon]-- },
      };
      return services(uses, steps, () => uses.once <= 1);
    },
    code(ok) {
      const redeem = async (steps, coupon) =>
        (await steps.isUsed({ coupon }, READ)) || steps.redeem({ coupon }, early('giveBack'));
      return workflow({ lock: (order) => (ok ? order.coupons[0] : order.customer) }, async ({ steps }, order) => {
        for (const coupon of order.coupons) await redeem(steps, coupon);
      });
    },
  },

  'an order that is sent twice is charged twice': {
    inputs: [
      { orderId: 'order-1', parts: ['goods'] },
      { orderId: 'order-1', parts: ['goods'] },
    ],
    faults: 1,
    fakes() {
      const books = { charges: 0 };
      const steps = { effects: { charge: () => void books.charges++ }, undos: { refund: () => books.charges-- } };
      return services(books, steps, (...endings) => books.charges === Math.min(1, completed(endings)));
    },
    code(ok) {
      const charge = (steps, id) =>
        steps.charge({ id }, { ...early('refund'), ...(ok && { idempotency: { key: id } }) });
      return workflow(async ({ steps }, { orderId, parts }) => {
        for (const part of parts) await charge(steps, `${orderId}/${part}`);
      });
    },
    file: (ok) => fileOf([undoable('charge', 'refund', ok ? { idempotency: { key: '.orderId' } } : {})]),
  },

  'a run spends money that another run then takes back': {
    inputs: [
      { from: 'bank', to: 'wallet' },
      { from: 'wallet', to: 'shop' },
    ],
    faults: 1,
    fakes() {
      const cents = { bank: 10, wallet: 0, shop: 0 };
      const debit = ({ from }) => {
        if (cents[from] < 10) throw refusal('NoFunds');
        cents[from] -= 10;
      };
      const steps = {
        effects: { debit, credit: ({ to }) => void (cents[to] += 10), record() {} },
        undos: { undebit: ({ from }) => (cents[from] += 10), uncredit: ({ to }) => (cents[to] -= 10), unrecord() {} },
      };
      return services(cents, steps, () => cents.wallet >= 0);
    },
    code(ok) {
      const inTurn = async (steps, names, transfer) => {
        for (const name of names) await steps[name](transfer, name === 'credit' && ok ? LAST : early(`un${name}`));
      };
      const names = ok ? ['debit', 'record', 'credit'] : ['debit', 'credit', 'record'];
      return workflow(({ steps }, transfer) => inTurn(steps, names, transfer));
    },
  },

  'children take two locks in opposite orders': {
    inputs: [{ seats: ['1A', '1B'] }, { seats: ['1B', '1A'] }],
    faults: 0,
    fakes: () => services({}, { effects: { view() {} }, undos: { leave() {} } }, (...all) => completed(all) === 2),
    children: {
      seat: workflow({ lock: (seat) => seat }, ({ steps }, seat) => steps.view({ seat }, early('leave'))),
    },
    code(ok) {
      const visitAll = async (run, seats) => {
        for (const seat of seats) await run.child('seat', seat);
      };
      return workflow((run, { seats }) => visitAll(run, ok ? seats.toSorted() : seats));
    },
  },
};
