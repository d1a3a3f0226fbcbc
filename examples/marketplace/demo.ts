// Starts the fake provider and the application on an empty database, and uses them as customers and support would.

import { readFileSync } from 'node:fs';
import pg from 'pg';
import { FakeProvider, sendWebhook, serveProvider } from './fake-provider.ts';
import { Settings, startReplica } from './replica.ts';

const [DATABASE_URL] = process.argv.slice(2);
const WEBHOOK_SECRET = 'demo';

const database = new pg.Pool({ connectionString: DATABASE_URL });
await database.query(readFileSync(new URL('schema.sql', import.meta.url), 'utf8'));
await database.end();

const provider = new FakeProvider();
provider.frozen.add('bob');
const api = await serveProvider(provider, {
  unanswered: ['dan'],
  // Each webhook comes twice, and before the charge has been answered.
  onCharge: (payment) => Promise.all([1, 2].map(() => sendWebhook(url, WEBHOOK_SECRET, payment))),
});

const settings = Settings.parse({ DATABASE_URL, PROVIDER_URL: api.url, WEBHOOK_SECRET, PORT: 0, LOG_LEVEL: 'silent' });
const url: string = `http://127.0.0.1:${(await startReplica(settings)).port}`;

async function call<Reply = { id: string }>(user: string, method: string, path: string, body?: object) {
  const headers = { authorization: `Basic ${btoa(`${user}:`)}`, 'content-type': 'application/json' };
  const response = await fetch(url + path, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
  return (await response.json().catch(() => undefined)) as Reply;
}

type Result = { status: string; errorType?: string; output: string[] };
const resultOf = (id: string) => call<Result>('support', 'GET', `/ops/api/runs/${id}/result?wait=5m`);

async function report(what: string, id: string) {
  const { status, errorType } = await resultOf(id);
  console.log(`${what}: ${status}${errorType ? ` (${errorType})` : ''}`);
}

async function buy(customer: string, sku: string, remark = '') {
  const { id } = await call(customer, 'POST', `/products/${sku}/orders`);
  await report(`${customer} buys the ${sku}${remark}`, `checkout-${id}`);
  return id;
}

await buy('ann', 'teapot');
await buy('bob', 'atlas', ' with a frozen card');
const atlas = await buy('cat', 'atlas');
await buy('dan', 'teapot', ', and every reply to the charge is lost');

await call('cat', 'POST', `/orders/${atlas}/refund`);
await call('support', 'POST', `/orders/${atlas}/refund/decision`, { approved: true });
await report('support approves a refund to cat', `refund-${atlas}`);

const night = await call('support', 'POST', '/ops/api/runs', { workflow: 'nightlyPayouts' });
for (const id of (await resultOf(night.id)).output) await report('a seller is paid, ahead of tonight', id);

console.table([...provider.ledger.values()]);
await call('ann', 'POST', '/memberships', { plan: 'plus' });
console.log('ann joins, and is billed every month.');
console.log(`The console is at ${url}/ops. Log in as "support" with any password. Ctrl-C ends the demo.`);
