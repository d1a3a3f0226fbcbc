// Checkouts against the ledger services, from two processes on one database, which are killed and paused as they go.
// Usage: node soak.js [--seed 1] [--sagas 10000] [--kills 200] [--postgres]. The seed fixes the faults, but not their timing.
// On PostgreSQL there are three processes, pauses outlast the lease, connections fail, and the server restarts.
// With --doubt, some steps end their retries in doubt, and no run may need a person. --no-reconciler then makes it fail.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { openEngine } from 'unwind';
import { startServices } from '../../examples/checkout/services/index.js';
import { DROP_CONNECTION } from '../../examples/checkout/services/replies.js';
import { scratch } from '../support.js';
import { audit } from './audit.js';
import { startDoubt } from './doubt.js';
import { LEASE, startFaultyPostgres } from './postgres.js';
import { Worker } from './workers.js';

const option = (value) => ({ type: 'string', default: value });
const flag = { type: 'boolean' };
const { values } = parseArgs({
  options: {
    seed: option('1'),
    sagas: option('10000'),
    kills: option('200'),
    postgres: flag,
    doubt: flag,
    'no-reconciler': flag,
  },
});
const [seed, sagas, kills] = [values.seed, Number(values.sagas), Number(values.kills)];
const chance = (...about) => createHash('sha256').update(`${seed} ${about}`).digest().readUInt32BE() / 2 ** 32;

const counts = { seed, sagas, kills: 0, pauses: 0, cancels: 0, droppedReplies: 0, unavailable: 0, crashedAttempts: 0 };
const requests = new Map();
let received = 0;

const services = await startServices({
  onRequest(request) {
    const { key, phase, body } = request;
    // The provider's own queue has delivered this one, and no run.
    if (body.isLate) return undefined;
    if (phase === 'before') requests.set(key, (requests.get(key) ?? 0) + 1);
    const lasting = doubt?.replyTo(request);
    if (lasting) return lasting;
    if (chance('request', received++) >= 0.03) return undefined;
    counts[phase === 'before' ? 'unavailable' : 'droppedReplies']++;
    return phase === 'before' ? { status: 503 } : DROP_CONNECTION;
  },
});

// On SQLite nobody takes over from a paused process, so its pauses make no request late.
const longestPause = values.postgres ? 2.1 * LEASE : 0;
const doubt =
  values.doubt && (await startDoubt({ chance, services, longestPause, hasReconciler: !values['no-reconciler'] }));
const checkout = doubt?.workflow ?? fileURLToPath(new URL('../../examples/checkout/checkout.yaml', import.meta.url));

const postgres = values.postgres && (await startFaultyPostgres(3, chance));
const db = postgres?.db ?? scratch()('soak.db');
const workers = (postgres?.addresses ?? [db, db]).map((address) => new Worker(address, checkout));
await Promise.all(workers.map(({ ready }) => ready));
const pick = (...about) => workers[Math.floor(chance(...about) * workers.length)];

/** As a client would: until it is acknowledged. */
async function insist(request) {
  for (let attempt = 0; !(await pick(request.id, attempt).ask(request)); attempt++) await sleep(Math.min(attempt, 100));
}

async function place(number) {
  const id = `order-${number}`;
  const card = chance(id, 'card') < 0.05 ? 'declined' : 'good';
  const address = chance(id, 'address') < 0.1 ? 'nowhere' : 'somewhere';
  await insist({
    id,
    order: { services: services.url, orderId: id, sku: 'mug', quantity: 1, cents: 900, card, address, ...doubt?.input },
  });
  if (chance(id, 'cancel') >= 0.05) return;
  await insist({ id });
  counts.cancels++;
}

async function disturb(round) {
  await sleep(chance(round, 'delay') * 150);
  await postgres?.disturb(round);
  if (round === 0 || chance(round, 'pause') < 0.25) {
    const length = chance(round, 'length');
    await pick(round, 'paused').pause(postgres ? (1.1 + length) * LEASE : length * 1000);
    counts.pauses++;
  }
  if (round >= kills) return;
  await pick(round, 'killed').kill();
  counts.kills++;
}

const rounds = Math.max(kills, 1);
for (let round = 0, placed = 0; round < rounds; round++) {
  const placing = [];
  while (placed < (sagas * (round + 1)) / rounds) placing.push(place(placed++));
  await Promise.all([disturb(round), ...placing]);
}

const engine = await openEngine({ db });
const views = [];
for (let number = 0; number < sagas; number++) {
  const run = engine.run(`order-${number}`);
  await run.result().catch((error) => assert.equal(error.name, 'Failure', error));
  views.push(await run.show());
}
await Promise.all(workers.map((worker) => worker.stop()));
await doubt?.landed();
await Promise.all([engine.close(), services.close(), doubt?.close()]);
await postgres?.stop();

const ledger = new Map(services.ledger.report().map((order) => [order.orderId, order]));
if (doubt) {
  const forPerson = views.filter(({ needsAttention }) => needsAttention);
  const halfDone = [...ledger.values()].filter(({ balanced }) => !balanced);
  const found = `${forPerson.length} runs need a person, and ${halfDone.length} orders are half done`;
  const [first] = forPerson;
  assert.ok(
    !first && halfDone.length === 0,
    `${found}: ${JSON.stringify(first ? [first.id, first.incidents] : halfDone[0])}`,
  );
}
for (const view of views) {
  audit(view, { requests, ledger, hasLeases: values.postgres });
  if (view.needsAttention) counts.inDoubt = (counts.inDoubt ?? 0) + 1;
  counts[view.status] = (counts[view.status] ?? 0) + 1;
  counts.crashedAttempts += view.attempts.filter(({ outcome }) => outcome === 'crashed').length;
}
assert.equal(requests.size, 0, 'the services saw keys that no run recorded');
console.log(
  JSON.stringify({ ...counts, ...doubt?.counts, ...postgres?.counts, seconds: Math.round(performance.now() / 1000) }),
);
