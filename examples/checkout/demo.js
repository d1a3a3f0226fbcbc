// Takes three orders through checkout.yaml, against real HTTP services, then audits the services' ledger.
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { styleText } from 'node:util';
import { Failure, openEngine } from 'unwind';
import { startServices } from './services/index.js';
import { statement } from './services/statement.js';

const STORIES = {
  'ships.json': 'An order that ships',
  'flaky.json': 'A flaky gateway: it is down, then it takes the money and drops the connection',
  'undeliverable.json': 'The carrier refuses the address, after the card was charged',
};

const here = (...path) => join(import.meta.dirname, ...path);
const paint = (style, text) => (style && process.stdout.hasColors?.() ? styleText(style, text) : text);

function showProgress({ level, task, message }) {
  if (!task || level === 'debug') return;
  const name = task.split('/').at(-1);
  console.log(`  ${name.padEnd(9)}${paint({ warn: 'yellow', error: 'red' }[level], message)}`);
}

async function checkOut(engine, order) {
  const run = await engine.start('checkout', order, { id: order.orderId });
  try {
    const { paymentId, trackingId } = await run.result();
    console.log(paint('green', `  ${order.orderId} completed, with payment ${paymentId} and parcel ${trackingId}`));
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    console.log(paint('yellow', `  ${order.orderId} faulted with ${(error.cause ?? error).type}`));
  }
}

const shop = await startServices();
const folder = await mkdtemp(join(tmpdir(), 'unwind-demo-'));
const engine = await openEngine({ db: join(folder, 'runs.db'), workflows: [here('checkout.yaml')], log: showProgress });

try {
  for (const [file, story] of Object.entries(STORIES)) {
    console.log(`\n${paint('bold', story)}`);
    const order = JSON.parse(await readFile(here('orders', file), 'utf8'));
    await checkOut(engine, { ...order, services: shop.url });
  }
} finally {
  await engine.close();
  await shop.close();
  await rm(folder, { recursive: true });
}

console.log(`\n${paint('bold', "The services' ledger")}`);
for (const line of statement(shop.ledger)) console.log(`  ${line}`);

if (shop.ledger.balanced()) {
  console.log(paint('green', '\nThe ledger balances: each order was fulfilled exactly once, or wholly undone.'));
} else {
  console.log(paint('red', '\nThe ledger does not balance.'));
  process.exitCode = 1;
}
