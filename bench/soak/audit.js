import assert from 'node:assert/strict';

/** Holds one finished run against what the services saw, and throws at the first broken guarantee. */
export function audit(view, { requests, ledger, hasLeases }) {
  const { id, status, attempts, incidents, needsAttention } = view;
  // Under leases, an attempt that was taken over may still land. If its step never succeeded, a person must look.
  const wasTakenOver = ({ kind, task }) =>
    kind === 'unknown-outcome' && attempts.some((made) => made.task === task && made.outcome === 'crashed');
  const isInDoubt = hasLeases && incidents.length > 0 && incidents.every(wasTakenOver);
  assert.ok(!needsAttention || isInDoubt, `${id} needs attention: ${JSON.stringify(incidents)}`);
  for (const key of new Set(attempts.map(({ idempotencyKey }) => idempotencyKey))) {
    const made = attempts.filter(({ idempotencyKey }) => idempotencyKey === key);
    const success = made.findIndex(({ outcome }) => outcome === 'succeeded');
    assert.ok(success < 0 || success === made.length - 1, `${id} repeated ${made[0].task} after its success`);
    assert.ok((requests.get(key) ?? 0) <= made.length, `${id} sent ${made[0].task} without recording the attempt`);
    requests.delete(key);
  }
  const { balanced = true, shipped = 0 } = ledger.get(id) ?? {};
  if (needsAttention) return;
  assert.ok(balanced, `${id} is half done in the ledger`);
  assert.equal(shipped, status === 'completed' ? 1 : 0, `${id} is ${status}, and shipped ${shipped}`);
}
