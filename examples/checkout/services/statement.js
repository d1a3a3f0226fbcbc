const money = (cents) => `$${(cents / 100).toFixed(2)}`;

/** The ledger as lines of text: for each order, what stands and the movements that led there. */
export function statement(ledger) {
  const rows = ledger.report().map(({ orderId, reserved, chargedCents, shipped }) => {
    const movements = ledger.entries.filter((entry) => entry.orderId === orderId).map(({ kind }) => kind);
    return [orderId, reserved, money(chargedCents), shipped, movements.join(', ')];
  });
  return [['order', 'reserved', 'charged', 'shipped', 'movements'], ...rows].map((row) =>
    row
      .map((cell) => String(cell).padEnd(10))
      .join('')
      .trimEnd(),
  );
}
