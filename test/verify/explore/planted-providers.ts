import { Failure, workflow } from 'unwind/workflow';
import { ORDER, shop } from './shop.ts';
import { call, early, undoBy } from './support.ts';

// Bugs that show only against a provider that is slow or forgetful. The form is that of `PLANTED`.

const LIMITED = { retry: { limit: { attempt: { count: 1 } } } };
const ship = call('ship', { commit: true });
const halves = ({ orderId, cents }) => [1, 2].map((part) => ({ orderId, part, cents: cents / 2 }));
const inHalves = (...tasks) => ({
  pay: { for: { each: 'part', in: '${ [1, 2] }' }, do: tasks },
});
const HALF = '${ { orderId: $workflow.input.orderId, part: $part, cents: ($workflow.input.cents / 2) } }';

/** Pays in two halves, each through `pay`, and then ships. */
const checkout = (pay) =>
  workflow(async (run, order) => {
    for (const half of halves(order)) await pay(run, half);
    await run.steps.ship(order, { commit: true });
  });

const answerFor = (state, key) =>
  state.charges.has(key) ? { happened: true, output: { paymentId: key } } : { happened: false };

/** The shop, whose parcels cannot be recalled. */
const till =
  (changes = () => ({})) =>
  () => {
    const fakes = shop(changes)();
    delete fakes.steps.recall;
    return fakes;
  };

/** The same, with a search for charges. */
export const searchable = (changes = () => ({})) =>
  till((state) => ({ findCharge: ({ idempotencyKey }) => answerFor(state, idempotencyKey), ...changes(state) }));

const reconciled = (options) => ({
  file: (ok) => [inHalves(call('charge', { with: HALF, undo: undoBy('refund').do, ...options(ok) })), ship],
  code: (ok) => checkout(({ steps }, half) => steps.charge(half, { undo: 'refund', ...options(ok) })),
});
const asking = (settle) => ({ ...LIMITED, reconcile: { step: 'findCharge', settle } });

export const PLANTED_FOR_PROVIDERS = {
  'the refund overtakes a charge that waits in a queue': {
    finds: ['invariant charge', 'late-effect charge'],
    options: { providers: { charge: { delay: '5m' } } },
    setup: () => till(),
    file: (ok) => [
      inHalves(call('charge', { with: HALF, undo: { ...undoBy('refund'), settle: ok ? '5m' : '1m' } })),
      ship,
    ],
    code: (ok) =>
      checkout(({ steps }, half) =>
        steps.charge(half, { ...LIMITED, undo: { ...early('refund').undo, settle: ok ? '5m' : '1m' } }),
      ),
  },

  'the refund leaves no mark that would refuse a late charge': {
    finds: ['invariant charge', 'late-effect charge'],
    options: { providers: { charge: { delay: '5m' } } },
    setup: (ok) =>
      till((state) => {
        const voided = new Set();
        return {
          charge: ({ cents }, { idempotencyKey: key }) => void (voided.has(key) || state.charges.set(key, cents)),
          refund({ idempotencyKey: key }) {
            state.charges.delete(key);
            if (ok) voided.add(key);
          },
        };
      }),
    file: () => [inHalves(call('charge', { with: HALF, undo: undoBy('refund') })), ship],
    code: () => checkout(({ steps }, half) => steps.charge(half, { ...LIMITED, ...early('refund') })),
  },

  'a 500 is taken for a refusal, and the next card is charged': {
    finds: {
      file: ['effect-repeated chargeOther', 'invariant charge', 'unknown-outcome charge'],
      code: ['effect-repeated charge', 'invariant charge', 'unknown-outcome charge'],
    },
    setup: () => searchable(),
    file: (ok) => {
      const charge = (name, card) => ({
        [name]: {
          call: 'charge',
          with: { card, cents: '${ $workflow.input.cents }' },
          undo: undoBy('refund').do,
          ...((ok || card === 2) && asking('1m')),
        },
      });
      const otherwise = { errors: { with: { status: 500 } }, do: [charge('chargeOther', 2)] };
      return [{ pay: { try: [charge('charge', 1)], catch: otherwise } }, ship];
    },
    code: (ok) => {
      async function chargeAny({ steps }, cents, cards) {
        for (const card of cards) {
          try {
            return await steps.charge({ card, cents }, { ...early('refund'), ...(ok ? asking('1m') : LIMITED) });
          } catch (error) {
            if (error.status !== 500) throw error;
          }
        }
        throw new Failure({ type: 'NoCardWorks', status: 402 });
      }
      return workflow(async (run, order) => {
        await chargeAny(run, order.cents, [1, 2]);
        await run.steps.ship(order, { commit: true });
      });
    },
  },

  'the provider forgets a key sooner than the workflow counts on': {
    finds: ['forgotten-key charge', 'invariant charge'],
    options: { providers: { charge: { window: '1h' } } },
    setup: () => searchable(),
    ...reconciled((ok) => ({ ...asking('1m'), ...(ok && { idempotency: { window: '1h' } }) })),
  },

  'the search lags for longer than the reconciler waits': {
    finds: ['invariant charge', 'wrong-answer charge'],
    options: { providers: { findCharge: { lag: '10m' } } },
    setup: () => searchable(),
    ...reconciled((ok) => asking(ok ? '10m' : '1m')),
  },

  'the reconciler believes the first no': {
    finds: ['late-effect charge', 'wrong-answer charge'],
    options: { input: ORDER },
    ...reconciled((ok) => asking(ok ? '10m' : undefined)),
  },

  'the reconciler searches by order, and takes the first half for the second': {
    finds: ['invariant charge', 'wrong-answer charge'],
    setup: (ok) =>
      searchable((state) => (ok ? {} : { findCharge: () => answerFor(state, [...state.charges.keys()][0]) })),
    ...reconciled(() => asking('1m')),
  },
};
