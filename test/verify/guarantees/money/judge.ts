import assert from 'node:assert';

// The judge reads the provider's ledger. Of the engine it knows only what a customer and an operator are told: how each
// run ended, whether any needs attention, and which payouts the operator was asked about. It reads no attempt or incident.

function checkRefunds({ id, cents, refunds }) {
  assert(refunds.length <= 1, `${id} was refunded ${refunds.length} times`);
  assert(refunds.length === 0 || refunds[0] === cents, `${id} was for ${cents}, and ${refunds[0]} was refunded`);
}

/** The lines that a run which completes has paid out: all but those whose failure it may catch. */
function linesDue(list = [], pass = '') {
  return list.flatMap(({ kind, id, body, other }) => {
    if (kind === 'payout') return [`${id}${pass}`];
    if (kind === 'try') return [];
    if (kind === 'loop') return [...linesDue(body, `${pass}a`), ...linesDue(body, `${pass}b`)];
    return [...linesDue(body, pass), ...linesDue(other, pass)];
  });
}

/** A payout cannot be undone, so one that the workflow took for failed must have come before an operator. */
function checkPayouts(paid, payouts, { plan, repairedKeys }) {
  for (const { id, line, key } of payouts) {
    assert(payouts.filter((payout) => payout.line === line).length === 1, `line ${line} was paid out twice`);
    assert(paid.has(id) || repairedKeys.has(key), `it completed without ${id}, and nobody was told`);
  }
  const lines = payouts.map(({ line }) => line);
  for (const line of linesDue(plan)) assert(lines.includes(line), `it completed, and line ${line} was not paid out`);
}

function checkWhole(paid, { standing, shipments, payouts }, { plan, repairedKeys }) {
  checkPayouts(paid, payouts, { plan, repairedKeys });
  for (const id of paid)
    assert(
      [...standing, ...payouts].some((one) => one.id === id),
      `it completed with ${id}, which was refunded`,
    );
  for (const { id, line } of standing) {
    assert(standing.filter((charge) => charge.line === line).length === 1, `line ${line} was charged twice`);
    assert(paid.has(id), `it completed without ${id}, which was not refunded`);
  }
  const shipsOrders = plan.some(({ kind }) => kind === 'ship');
  assert(shipments.length === Number(shipsOrders), `it was shipped ${shipments.length} times`);
}

function checkUndone(standing, shipments) {
  assert(standing.length === 0, `it failed, and ${standing[0]?.id} was not refunded`);
  assert(shipments.length === 0, 'it failed, and was shipped');
}

/** Says whether an order, whose runs have nothing more to do, is whole, undone or in front of an operator. */
export function judge(ledger, { order, runs, needsAttention, ...expected }) {
  if (needsAttention) return 'in front of an operator';
  const [charges, shipments, payouts] = [ledger.charges, ledger.shipments, ledger.payouts].map((all) =>
    all.filter((one) => one.order === order),
  );
  const standing = charges.filter(({ refunds }) => refunds.length === 0);
  try {
    charges.forEach(checkRefunds);
    for (const { id, status } of runs)
      assert(/completed|faulted|cancelled/.test(status), `${id} is ${status} for ever`);
    const isWhole = runs.some(({ status }) => status === 'completed');
    const paid = new Set(runs.flatMap(({ output }) => output?.paid ?? []));
    if (isWhole) checkWhole(paid, { standing, shipments, payouts }, expected);
    else checkUndone(standing, shipments);
    return isWhole ? 'whole' : 'undone';
  } catch (cause) {
    throw new Error(`order ${order}: ${cause.message}`, { cause });
  }
}
