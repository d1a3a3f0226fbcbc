// The application that check-package.js bundles. It is copied beside the checkout example, and runs in a folder that
// has the example's workflow files and better-sqlite3, but no other package.
import assert from 'node:assert/strict';
import { readFile, writeFile } from 'node:fs/promises';
import { openEngine } from 'unwind';
import { checkout as imported } from './checkout/checkout.ts';
import { startServices } from './checkout/services/index.js';
import * as steps from './checkout/steps.ts';
import { checkConsole } from './mounted-console.js';

const readOrder = async (name) => JSON.parse(await readFile(`orders/${name}.json`, 'utf8'));

/** One order ships and one is undone. */
async function checkOut(source, name) {
  const shop = await startServices();
  const engine = await openEngine({ db: `${name}.db`, workflows: [source], steps, log() {} });
  const result = async (order) =>
    (await engine.start('checkout', { ...(await readOrder(order)), services: shop.url })).result();
  assert.ok((await result('ships')).trackingId);
  await assert.rejects(result('undeliverable'), { status: 422 });
  assert.ok(shop.ledger.balanced());
  await engine.close();
  await shop.close();
}

async function call(task) {
  const document = { dsl: '1.0.0', namespace: 'check', name: 'call', version: '1.0.0' };
  await writeFile('call.json', JSON.stringify({ document, do: [{ task }] }));
  const engine = await openEngine({ db: ':memory:', workflows: ['call.json'], log() {} });
  return (await engine.start('call', {})).result().finally(() => engine.close());
}

async function callOpenApi() {
  const shop = await startServices();
  const post = { operationId: 'reserve', requestBody: { content: { 'application/json': {} } } };
  const api = { openapi: '3.1.0', servers: [{ url: shop.url }], paths: { '/stock/reservations': { post } } };
  await writeFile('api.json', JSON.stringify(api));
  const parameters = { body: await readOrder('ships') };
  const operation = { document: { endpoint: 'api.json' }, operationId: 'reserve', parameters };
  assert.ok((await call({ call: 'openapi', with: operation })).reservationId);
  await shop.close();
}

async function main() {
  await checkOut('checkout.yaml', 'file');
  await checkOut('checkout.ts', 'compiled');
  await checkOut({ checkout: imported }, 'imported');
  await callOpenApi();
  await checkConsole();
  const grpc = { proto: { endpoint: 'a.proto' }, service: { name: 'A', host: 'localhost' }, method: 'B' };
  await assert.rejects(call({ call: 'grpc', with: grpc }), /npm install @grpc\/grpc-js/);
  console.log('All workflows ran.');
}

// CommonJS has no top-level await. A rejection ends the process.
void main();
