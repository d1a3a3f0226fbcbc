const REVERSALS = { reservation: 'release', charge: 'refund', shipment: 'cancellation' };

const sum = (entries, field) => entries.reduce((total, entry) => total + entry[field], 0);

/** What really happened to stock, money and parcels, whatever the callers believe. */
export class Ledger {
  /** Every movement, oldest first: `{ kind, key, orderId, ... }`. A reversal has the key of what it took back. */
  entries = [];

  record(kind, key, details) {
    this.entries.push({ kind, key, ...details });
  }

  /** Does nothing if there is no such movement, or it has been reversed already. */
  reverse(kind, key) {
    const [entry] = standing(this.entries, kind).filter((candidate) => candidate.key === key);
    if (entry) this.entries.push({ ...entry, kind: REVERSALS[kind] });
  }

  /** For each order that moved anything: the units reserved, cents charged and parcels shipped, net of undos. */
  report() {
    const orders = new Map(this.entries.map(({ orderId }) => [orderId, []]));
    for (const entry of this.entries) orders.get(entry.orderId).push(entry);
    return [...orders].map(([orderId, entries]) => {
      const [reservations, charges, shipments] = Object.keys(REVERSALS).map((kind) => standing(entries, kind));
      const eachStands = (times) => [reservations, charges, shipments].every(({ length }) => length === times);
      return {
        orderId,
        reserved: sum(reservations, 'quantity'),
        chargedCents: sum(charges, 'cents'),
        shipped: shipments.length,
        balanced: eachStands(1) || eachStands(0),
      };
    });
  }

  /** Whether every order was either fulfilled exactly once or left no trace. */
  balanced() {
    return this.report().every((order) => order.balanced);
  }
}

function standing(entries, kind) {
  const reversed = new Set(entries.filter((entry) => entry.kind === REVERSALS[kind]).map((entry) => entry.key));
  return entries.filter((entry) => entry.kind === kind && !reversed.has(entry.key));
}
