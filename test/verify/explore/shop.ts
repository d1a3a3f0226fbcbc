import { Failure } from 'unwind';

/** A till and a warehouse that honour keys, with any of their steps replaced. */
export const shop =
  (changes = () => ({})) =>
  () => {
    const state = { charges: new Map(), parcels: new Set() };
    const steps = {
      charge: ({ cents }, { idempotencyKey }) => (
        state.charges.set(idempotencyKey, cents),
        { paymentId: idempotencyKey }
      ),
      refund: ({ idempotencyKey }) => void state.charges.delete(idempotencyKey),
      ship: (_, { idempotencyKey }) => void state.parcels.add(idempotencyKey),
      recall: ({ idempotencyKey }) => void state.parcels.delete(idempotencyKey),
      ...changes(state),
    };
    const taken = () => [...state.charges.values()].reduce((sum, cents) => sum + cents, 0);
    return { state, steps, invariant: () => taken() === state.parcels.size * 100 };
  };

export const ORDER = { orderId: 'o-1', cents: 100 };

export const refusal = (type) => new Failure({ type, status: 409, retryable: false });
