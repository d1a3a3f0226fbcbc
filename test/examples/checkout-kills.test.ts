import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startServices } from '../../examples/checkout/services/index.js';
import { startUnwind, unwind } from '../support/command.ts';
import { PROJECT, scratchFolder } from '../support/folder.ts';

const [RESERVE, CHARGE, SHIP] = ['/stock/reservations', '/payments/charges', '/shipping/shipments'];
const [RECALL, REFUND, RELEASE] = ['/shipping/cancellations', '/payments/refunds', '/stock/releases'];
const STEPS = [RESERVE, CHARGE, SHIP];
const UNDOS = [RECALL, REFUND, RELEASE];

const points = (routes) => routes.flatMap((route) => ['before', 'after'].map((phase) => ({ route, phase })));
const withRepeat = (routes, repeated) => routes.flatMap((route) => (route === repeated ? [route, route] : [route]));

/** A shop, and the command that checks an order out against it. */
async function openShop(address) {
  const { root: cwd } = scratchFolder();
  const requests = [];
  let trap;
  const { url, ledger, close } = await startServices({
    async onRequest({ route, key, body, phase }) {
      if (phase === 'before') requests.push({ route, key, body });
      if (trap?.route !== route || trap.phase !== phase) return undefined;
      const { spring } = trap;
      trap = undefined;
      await spring();
      // The caller is dead. Refusing its request keeps the effect of a `before` from happening after all.
      return { status: 503 };
    },
  });
  onTestFinished(close);
  const order = { orderId: 'o', sku: 'teapot', quantity: 2, cents: 500, card: 'visa', address, services: url };
  const args = ['run', join(PROJECT, 'examples/checkout/checkout.yaml'), '--id', 'o', '--input', JSON.stringify(order)];
  const start = () => startUnwind(args, { cwd });

  return {
    ledger,
    requests,
    start,
    routes: () => requests.map(({ route }) => route),
    movements: () => ledger.entries.map(({ kind }) => kind),
    cancel: async () => expect((await unwind(['cancel', 'o'], { cwd })).exit).toBe(0),
    show: async () => JSON.parse((await unwind(['show', 'o', '--json'], { cwd })).stdout),

    /** Starts the command and kills it when its request reaches `point`, once `first` is done. */
    async killAt(point, first = async () => {}) {
      const { child, result } = start();
      trap = { ...point, spring: () => first().then(() => (child.kill('SIGKILL'), result)) };
      expect((await result).signal).toBe('SIGKILL');
    },
  };
}

/** The request that the kill cut short is the only one made twice, and is the same both times. */
function expectOneRepeat(shop, routes, repeated) {
  expect(shop.routes()).toEqual(withRepeat(routes, repeated));
  const [first, second] = shop.requests.filter(({ route }) => route === repeated);
  expect(first.key).toBeTruthy();
  expect(second).toEqual(first);
}

describe('an order that ships', () => {
  test.for(points(STEPS))('killed $phase $route', async (point) => {
    const shop = await openShop('1 Harbour Road');
    await shop.killAt(point);
    const { exit, stdout } = await shop.start().result;

    expect(exit).toBe(0);
    expect(JSON.parse(stdout)).toEqual({ orderId: 'o', paymentId: 'pay-1', trackingId: 'track-1' });
    expect(shop.movements()).toEqual(['reservation', 'charge', 'shipment']);
    expect(shop.ledger.balanced()).toBe(true);
    expectOneRepeat(shop, STEPS, point.route);
  });
});

describe('an order that the carrier refuses', () => {
  test.for(points([...STEPS, ...UNDOS]))('killed $phase $route', async (point) => {
    const shop = await openShop('nowhere');
    await shop.killAt(point);
    const { exit, stdout, stderr } = await shop.start().result;

    expect(exit).toBe(1);
    expect(JSON.parse(stdout).cause.type).toBe('AddressUndeliverable');
    expect(stderr).not.toContain('needs attention');
    expect(shop.movements()).toEqual(['reservation', 'charge', 'refund', 'release']);
    expect(shop.ledger.balanced()).toBe(true);
    expectOneRepeat(shop, [...STEPS, ...UNDOS], point.route);
  });

  test('killed at every step and undo of one run', async () => {
    const shop = await openShop('nowhere');
    for (const route of [...STEPS, ...UNDOS]) await shop.killAt({ route, phase: 'after' });

    expect((await shop.start().result).exit).toBe(1);
    expect(shop.movements()).toEqual(['reservation', 'charge', 'refund', 'release']);
    expect(shop.routes()).toEqual([...STEPS, ...UNDOS].flatMap((route) => [route, route]));
  });
});

describe('an order that is cancelled while its process is dead', () => {
  test.for(points(STEPS))('killed $phase $route', async (point) => {
    const shop = await openShop('1 Harbour Road');
    await shop.killAt(point);
    await shop.cancel();
    const started = STEPS.indexOf(point.route) + 1;

    expect((await shop.start().result).exit).toBe(3);
    expect(shop.routes()).toEqual([...STEPS.slice(0, started), ...UNDOS.slice(-started)]);
    expect(shop.ledger.report().filter((order) => order.reserved + order.chargedCents + order.shipped > 0)).toEqual([]);
    expect(await shop.show()).toMatchObject({ status: 'cancelled', needsAttention: false });
  });

  test.for(points(UNDOS))('and killed again $phase $route', async (point) => {
    const shop = await openShop('1 Harbour Road');
    await shop.killAt({ route: SHIP, phase: 'after' });
    await shop.cancel();
    await shop.killAt(point);

    expect((await shop.start().result).exit).toBe(3);
    expect(shop.movements()).toEqual(['reservation', 'charge', 'shipment', 'cancellation', 'refund', 'release']);
    expectOneRepeat(shop, [...STEPS, ...UNDOS], point.route);
  });
});

describe('a second process that is already waiting', () => {
  test.for([...STEPS, ...UNDOS])('takes over only once the first is killed at %s', async (route) => {
    const shop = await openShop('nowhere');
    let second;
    let requestsWhileBothLived;
    await shop.killAt({ route, phase: 'after' }, async () => {
      second = shop.start();
      await second.printed(/with another process/);
      requestsWhileBothLived = shop.routes();
    });

    expect((await second.result).exit).toBe(1);
    expect(requestsWhileBothLived.filter((one) => one === route)).toHaveLength(1);
    expect(shop.movements()).toEqual(['reservation', 'charge', 'refund', 'release']);
    expectOneRepeat(shop, [...STEPS, ...UNDOS], route);
  });
});
