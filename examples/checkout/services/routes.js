import { DROP_CONNECTION, ok, problem } from './replies.js';
import { undoable } from './undoable.js';

const isText = (value) => typeof value === 'string' && value !== '';
const isCount = (value) => Number.isInteger(value) && value > 0;
const isPresent = (value) => value !== undefined && value !== null;

/** Each handler takes a request's body and its Idempotency-Key, and returns the reply. */
export function createRoutes(ledger) {
  const reservations = undoable(ledger, {
    kind: 'reservation',
    fields: { orderId: isPresent, sku: isText, quantity: isCount },
    decide: (_, serial) => ok({ reservationId: `res-${serial}` }),
  });

  const charges = undoable(ledger, {
    kind: 'charge',
    fields: { orderId: isPresent, cents: isCount, card: isText },
    decide: ({ card }, serial) =>
      card === 'declined' ? problem(402, 'CardDeclined', 'The card was declined') : ok({ paymentId: `pay-${serial}` }),
  });

  const shipments = undoable(ledger, {
    kind: 'shipment',
    fields: { orderId: isPresent, address: isPresent },
    decide: ({ address }, serial) =>
      address === 'nowhere'
        ? problem(422, 'AddressUndeliverable', 'No carrier delivers to this address')
        : ok({ trackingId: `track-${serial}` }),
  });

  const attempts = new Map();

  /** The card 'flaky' fails twice: first harmlessly, then after the money has moved. */
  function charge(body, key) {
    if (body.card !== 'flaky' || !charges.isOpen(key)) return charges.make(body, key);
    attempts.set(key, (attempts.get(key) ?? 0) + 1);
    if (attempts.get(key) === 1) return problem(503, 'ProcessorUnavailable', 'The card processor is unavailable');
    const reply = charges.make(body, key);
    return reply.status === 200 ? DROP_CONNECTION : reply;
  }

  return new Map([
    ['/stock/reservations', reservations.make],
    ['/stock/releases', reservations.undo],
    ['/payments/charges', charge],
    ['/payments/refunds', charges.undo],
    ['/shipping/shipments', shipments.make],
    ['/shipping/cancellations', shipments.undo],
  ]);
}
