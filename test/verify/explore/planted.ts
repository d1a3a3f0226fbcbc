import { Failure, workflow } from 'unwind/workflow';
import { ORDER, refusal, shop } from './shop.ts';
import { call, early, undoable, undoBy } from './support.ts';

// Each bug is a function of `ok`: false plants it, and true corrects it. `finds` is all that may be found.

const charge = undoable('charge', 'refund');
const ship = undoable('ship', 'recall');
const reject = { reject: { raise: { error: { type: 'Rejected', status: 422 } } } };
const verdict = (more) => ({ verdict: { listen: { to: { one: { with: { type: 'verdict' } } } }, ...more } });
const refundWith = (more) => call('charge', { undo: undoBy('refund', more) });

const plain = {
  file: () => [charge, ship],
  code: () =>
    workflow(async ({ steps }, order) => {
      await steps.charge(order, early('refund'));
      await steps.ship(order, early('recall'));
    }),
};

export const PLANTED = {
  'a step has no undo': {
    finds: ['effect-left reserve', 'unknown-outcome reserve'],
    file: (ok) => [ok ? undoable('reserve', 'release') : call('reserve'), charge],
    code: (ok) =>
      workflow(async ({ steps }, order) => {
        await steps.reserve(order, ok ? early('release') : {});
        await steps.charge(order, early('refund'));
      }),
  },

  'the undo is registered after success': {
    finds: ['unknown-outcome charge'],
    file: (ok) => [call('charge', { undo: ok ? undoBy('refund') : undoBy('refund').do }), ship],
    code: (ok) =>
      workflow(async ({ steps }, order) => {
        await steps.charge(order, ok ? early('refund') : { undo: 'refund' });
        await steps.ship(order, early('recall'));
      }),
  },

  'the last step cannot be taken back, and a cancel refunds it all the same': {
    finds: ['effect-left ship', 'unknown-outcome ship'],
    file: (ok) => [charge, call('ship', { commit: ok })],
    code: (ok) =>
      workflow(async ({ steps }, order) => {
        await steps.charge(order, early('refund'));
        await steps.ship(order, { commit: ok });
      }),
  },

  'a handler ends the run': {
    finds: ['ended-early charge'],
    file: (ok) => [charge, { deliver: { try: [ship], catch: ok ? { rethrow: true } : { then: 'end' } } }],
    code: (ok) =>
      workflow(async (run, order) => {
        await run.steps.charge(order, early('refund'));
        try {
          await run.scope(({ steps }) => steps.ship(order, early('recall')));
        } catch (error) {
          if (ok || !(error instanceof Failure)) throw error;
          return { shipped: false };
        }
        return { shipped: true };
      }),
  },

  'a missed deadline ends the run quietly': {
    finds: ['ended-early charge'],
    file: (ok) => [
      charge,
      {
        review: {
          try: [verdict({ timeout: { after: '3d' } })],
          catch: {
            errors: { with: { status: 408 } },
            do: [ok ? reject : { late: { set: { late: true }, then: 'end' } }],
          },
        },
      },
      ship,
    ],
    code: (ok) =>
      workflow(async (run, order) => {
        await run.steps.charge(order, early('refund'));
        try {
          await run.receive('verdict', { timeout: '3d' });
        } catch (error) {
          if (ok || !Failure.find(error, 'timeout')) throw error;
          return { late: true };
        }
        return run.steps.ship(order, early('recall'));
      }),
  },

  'the undo breaks on a null output': {
    finds: ['undo-breaks charge'],
    file: (ok) => [refundWith(ok ? {} : { with: { paymentId: '${ .paymentId | ascii_upcase }' } }), ship],
    code: (ok) =>
      workflow(async ({ steps }, order) => {
        const input = (facts) => (ok ? { key: facts.idempotencyKey } : { paymentId: facts.output.paymentId });
        await steps.charge(order, { undo: { step: 'refund', after: 'attempt', with: input } });
        await steps.ship(order, early('recall'));
      }),
  },

  'the undo names the effect by an output that may be missing': {
    finds: ['undo-lacks-output charge'],
    file: (ok) => [
      refundWith({ with: { paymentId: ok ? '${ .paymentId // $undo.idempotencyKey }' : '${ .paymentId }' } }),
      ship,
    ],
    code: (ok) =>
      workflow(async ({ steps }, order) => {
        const input = ({ output, idempotencyKey }) => ({
          paymentId: output?.paymentId ?? (ok ? idempotencyKey : null),
        });
        await steps.charge(order, { undo: { step: 'refund', after: 'attempt', with: input } });
        await steps.ship(order, early('recall'));
      }),
  },

  'a wait for a person has no deadline': {
    finds: ['never-ends verdict'],
    file: (ok) => [charge, verdict(ok ? { timeout: { after: '3d' } } : {}), ship],
    code: (ok) =>
      workflow(async (run, order) => {
        await run.steps.charge(order, early('refund'));
        await run.receive('verdict', ok ? { timeout: '3d' } : {});
        await run.steps.ship(order, early('recall'));
      }),
  },

  'a permanent failure is retried for ever': {
    finds: ['never-ends charge'],
    options: { faults: 1, random: 0 },
    file: (ok) => [
      { pay: { try: [charge], catch: { retry: { delay: '1s', ...(ok && { limit: { duration: '3d' } }) } } } },
    ],
    code: (ok) =>
      workflow(async (run, order) => {
        for (const start = run.now(); ; await run.sleep('1s')) {
          try {
            return await run.scope(({ steps }) => steps.charge(order, early('refund')));
          } catch (error) {
            if (ok && run.now() - start > 3 * 86_400_000) throw error;
          }
        }
      }),
  },

  'the loser of a race keeps its booking': {
    finds: ['effect-left train', 'unknown-outcome train'],
    file: (ok) => [
      {
        travel: {
          fork: {
            compete: true,
            branches: [undoable('plane', 'unbook'), ok ? undoable('train', 'unbook') : call('train')],
          },
        },
      },
    ],
    code: (ok) =>
      workflow((run, order) =>
        run.race(
          ({ steps }) => steps.plane(order, early('unbook')),
          ({ steps }) => steps.train(order, ok ? early('unbook') : {}),
        ),
      ),
  },

  'only a rare result leads to the step with no undo': {
    finds: ['effect-left freeze', 'unknown-outcome freeze'],
    options: { samples: { score: [{ risk: 1 }, { risk: 99 }] } },
    file: (ok) => [
      call('score', { readOnly: true }),
      call('freeze', { if: '.risk > 90', ...(ok && { undo: undoBy('thaw') }) }),
      charge,
    ],
    code: (ok) =>
      workflow(async ({ steps }, order) => {
        const { risk } = await steps.score(order, { readOnly: true });
        if (risk > 90) await steps.freeze(order, ok ? early('thaw') : {});
        await steps.charge(order, early('refund'));
      }),
  },

  'the code after a handler reads what the failed step never gave': {
    finds: { file: ['workflow-breaks total'], code: ['workflow-breaks quote'] },
    options: { input: ORDER, samples: { quote: [{ price: { cents: 5 } }] } },
    file: (ok) => [
      {
        ask: {
          try: [call('quote', { readOnly: true })],
          catch: ok ? { do: [{ flat: { set: { price: { cents: 9 } } } }] } : {},
        },
      },
      { total: { set: { cents: '${ .price.cents * 2 }' } } },
    ],
    code: (ok) =>
      workflow(async ({ steps }, order) => {
        const quote = await steps.quote(order, { readOnly: true }).catch(() => (ok ? { price: { cents: 9 } } : {}));
        return quote.price.cents * 2;
      }),
  },

  'the charge ignores its key': {
    ...plain,
    finds: ['invariant charge', 'not-idempotent charge'],
    setup: (ok) =>
      shop(({ charges }) =>
        ok
          ? {}
          : { charge: ({ cents }, { idempotencyKey: key }) => void charges.set(key, (charges.get(key) ?? 0) + cents) },
      ),
  },

  'the refund refuses to be repeated': {
    ...plain,
    finds: ['not-idempotent refund'],
    setup: (ok) =>
      shop(({ charges }) => {
        const refunded = new Set();
        const refund = ({ idempotencyKey }) => {
          if (refunded.has(idempotencyKey) && !ok) throw refusal('AlreadyRefunded');
          refunded.add(idempotencyKey);
          charges.delete(idempotencyKey);
        };
        return { refund };
      }),
  },

  'the refund fails when there is nothing to refund': {
    ...plain,
    finds: ['undo-breaks charge'],
    setup: (ok) =>
      shop(({ charges }) => {
        const refunded = new Set();
        const refund = ({ idempotencyKey }) => {
          if (!charges.delete(idempotencyKey) && !refunded.has(idempotencyKey) && !ok) throw refusal('NoSuchPayment');
          refunded.add(idempotencyKey);
        };
        return { refund };
      }),
  },

  'a handler swallows the failure, and the customer pays for nothing': {
    finds: ['invariant ship'],
    setup: () => shop(),
    file: (ok) => [charge, { deliver: { try: [ship], catch: { rethrow: ok } } }],
    code: (ok) =>
      workflow(async (run, order) => {
        await run.steps.charge(order, early('refund'));
        const shipping = run.scope(({ steps }) => steps.ship(order, early('recall')));
        await (ok ? shipping : shipping.catch(() => {}));
      }),
  },

  'the result depends on which branch finishes first': {
    finds: ['invariant '],
    options: { faults: 0, random: 0 },
    setup: () => () => {
      const state = { isPacked: false, leftEmpty: false };
      const steps = {
        pack: () => void (state.isPacked = true),
        dispatch: () => void (state.leftEmpty = !state.isPacked),
      };
      return { state, steps, invariant: () => !state.leftEmpty };
    },
    file: (ok) =>
      ok ? [call('pack'), call('dispatch')] : [{ both: { fork: { branches: [call('pack'), call('dispatch')] } } }],
    code: (ok) =>
      workflow(async ({ steps }, order) => {
        const packing = steps.pack(order);
        if (ok) await packing;
        await Promise.all([packing, steps.dispatch(order)]);
      }),
  },
};
