import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { DROP_CONNECTION, ok, send } from '../../examples/checkout/services/replies.js';
import { scratch } from '../support.js';

/** Milliseconds from a request until its late effect, at most. */
const LATEST = 300;
const EFFECTS = ['/stock/reservations', '/payments/charges', '/shipping/shipments'];
const RECONCILED = fileURLToPath(new URL('reconciled.yaml', import.meta.url));

function withoutReconciler() {
  const path = scratch()('unreconciled.yaml');
  writeFileSync(path, readFileSync(RECONCILED, 'utf8').replace(/^ *reconcile: .*\n/gm, ''));
  return path;
}

/** Faults that outlast a step's retries, and the provider's search, which a reconciler asks. */
export async function startDoubt({ chance, services, longestPause, hasReconciler }) {
  const counts = { neverAnswered: 0, neverReceived: 0, landedLate: 0, questions: 0, failedQuestions: 0 };
  const fates = new Map();
  const late = new Map();

  function fateOf({ route, key, body }) {
    if (fates.has(key)) return fates.get(key);
    const drawn = chance(body.orderId, route, 'fate');
    const fate = ['neverAnswered', 'neverReceived', 'landedLate'][Math.floor(drawn / 0.05)];
    fates.set(key, fate);
    if (fate) counts[fate]++;
    if (fate === 'landedLate') landLater(route, key, body);
    return fate;
  }

  function landLater(route, key, body) {
    const delay = chance(body.orderId, route, 'late') * LATEST;
    const request = {
      method: 'POST',
      headers: { 'idempotency-key': key, connection: 'close' },
      body: JSON.stringify({ ...body, isLate: true }),
    };
    const landed = new Promise((resolve) => setTimeout(resolve, delay))
      .then(() => fetch(services.url + route, request))
      .then((response) => response.text());
    late.set(key, { dueAt: performance.now() + delay, landed });
  }

  const search = createServer(async (request, response) => {
    if (chance('question', counts.questions++) < 0.1) {
      counts.failedQuestions++;
      return send(response, { status: 503 });
    }
    const key = request.url.slice(1);
    // The provider keeps its word on how late an effect can be, even if this process has stalled.
    if (late.get(key)?.dueAt <= performance.now()) await late.get(key).landed;
    send(response, ok(services.ledger.entries.filter((entry) => entry.key === key)));
  });
  await once(search.listen(0, '127.0.0.1'), 'listening');

  return {
    counts,
    workflow: hasReconciler ? RECONCILED : withoutReconciler(),
    /** A process that was paused with a request in hand sends it when it wakes, so `settle` must cover that too. */
    input: { search: `http://127.0.0.1:${search.address().port}`, settle: `${2 * LATEST + longestPause}ms` },
    /** The reply that every request under this key gets, if the key is one of the unlucky. */
    replyTo(request) {
      const fate = EFFECTS.includes(request.route) ? fateOf(request) : undefined;
      if (fate === 'neverAnswered') return request.phase === 'after' ? DROP_CONNECTION : undefined;
      return fate && { status: 504 };
    },
    landed: () => Promise.all([...late.values()].map(({ landed }) => landed)),
    close: () => new Promise((resolve) => search.close(resolve).closeAllConnections()),
  };
}
