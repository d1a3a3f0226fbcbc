import { describe, expect, onTestFinished, test } from 'vitest';
import { startServices } from '../../examples/checkout/services/index.js';

const order = { orderId: 'o1', sku: 'tea', quantity: 2, cents: 500, card: 'good', address: '1 High St' };
const CHARGES = '/payments/charges';
const EFFECTS = [
  ['/stock/reservations', '/stock/releases'],
  [CHARGES, '/payments/refunds'],
  ['/shipping/shipments', '/shipping/cancellations'],
] as const;

type Hook = (request: { route: string; key?: string; body: unknown; phase: string }) => unknown;

async function start(onRequest?: Hook) {
  const { url, ledger, close } = await startServices({ onRequest });
  onTestFinished(close);
  async function post(route: string, body: unknown, key?: string) {
    const headers: Record<string, string> = key ? { 'idempotency-key': key } : {};
    const response = await fetch(url + route, { method: 'POST', headers, body: JSON.stringify(body) });
    return { status: response.status, type: response.headers.get('content-type'), body: await response.json() };
  }
  return { ledger, post };
}

const refusal = (status: number, type: string) => ({ status, type: 'application/problem+json', body: { type } });

describe.each(EFFECTS)('%s', (effect, undo) => {
  test('happens once under one key', async () => {
    const { post, ledger } = await start();
    const [first, second] = await Promise.all([post(effect, order, 'k'), post(effect, order, 'k')]);
    expect(first.status).toBe(200);
    expect(second).toEqual(first);
    expect(ledger.entries).toHaveLength(1);
  });

  test('needs a key and a valid body', async () => {
    const { post, ledger } = await start();
    for (const reply of [post(effect, order), post(effect, {}, 'k'), post(effect, null, 'k'), post(undo, {})])
      expect(await reply).toMatchObject(refusal(400, 'InvalidRequest'));
    expect(ledger.entries).toEqual([]);
  });

  test('is undone once, and refused from then on', async () => {
    const { post, ledger } = await start();
    await post(effect, order, 'k');
    const first = await post(undo, { key: 'k' });
    expect(first).toMatchObject({ status: 200, body: { undone: true } });
    expect(await post(undo, { key: 'k' })).toEqual(first);
    expect(await post(effect, order, 'k')).toMatchObject(refusal(410, 'AlreadyUndone'));
    expect(ledger.entries).toHaveLength(2);
    expect(ledger.report()).toEqual([{ orderId: 'o1', reserved: 0, chargedCents: 0, shipped: 0, balanced: true }]);
  });

  test('is refused when its undo came first', async () => {
    const { post, ledger } = await start();
    expect(await post(undo, { key: 'k' })).toMatchObject({ status: 200, body: { undone: false } });
    expect(await post(effect, order, 'k')).toMatchObject(refusal(410, 'AlreadyUndone'));
    expect(ledger.entries).toEqual([]);
  });
});

test('a flaky card fails, is charged without an answer, and then answers', async () => {
  const { post, ledger } = await start();
  const charge = () => post(CHARGES, { ...order, card: 'flaky' }, 'k');
  expect((await charge()).status).toBe(503);
  expect(ledger.entries).toEqual([]);
  await expect(charge()).rejects.toThrow('fetch failed');
  expect(ledger.entries).toHaveLength(1);
  expect(await charge()).toMatchObject({ status: 200, body: { paymentId: 'pay-1' } });
  expect(ledger.entries).toHaveLength(1);
});

test('a declined card and an undeliverable address move nothing', async () => {
  const { post, ledger } = await start();
  expect(await post(CHARGES, { ...order, card: 'declined' }, 'a')).toMatchObject(refusal(402, 'CardDeclined'));
  const shipment = await post('/shipping/shipments', { ...order, address: 'nowhere' }, 'b');
  expect(shipment).toMatchObject(refusal(422, 'AddressUndeliverable'));
  expect(ledger.entries).toEqual([]);
});

test('an order is balanced only when each effect stands once, or none does', async () => {
  const { post, ledger } = await start();
  const verdicts = [];
  for (const [effect] of EFFECTS) {
    await post(effect, order, effect);
    verdicts.push(ledger.balanced());
  }
  expect(verdicts).toEqual([false, false, true]);
  expect(ledger.report()).toEqual([{ orderId: 'o1', reserved: 2, chargedCents: 500, shipped: 1, balanced: true }]);

  await post(CHARGES, order, 'again');
  expect(ledger.report()).toMatchObject([{ chargedCents: 1000, balanced: false }]);
  await post('/payments/refunds', { key: 'again' });
  await post(CHARGES, { ...order, orderId: 'o2' }, 'other');
  expect(ledger.report()).toMatchObject([{ balanced: true }, { orderId: 'o2', balanced: false }]);
  expect(ledger.balanced()).toBe(false);
});

test('onRequest is awaited on both sides of the change', async () => {
  const seen: unknown[] = [];
  const { post, ledger } = await start(async (request) => {
    await new Promise(setImmediate);
    seen.push({ ...request, movements: ledger.entries.length });
  });
  await post(CHARGES, order, 'k');
  expect(seen).toEqual([
    { route: CHARGES, key: 'k', body: order, phase: 'before', movements: 0 },
    { route: CHARGES, key: 'k', body: order, phase: 'after', movements: 1 },
  ]);
});

test.each([
  ['before', 0],
  ['after', 1],
])('onRequest can answer %s the change', async (when, movements) => {
  const { post, ledger } = await start(({ phase }) => phase === when && { status: 502, body: { type: 'Planted' } });
  expect(await post(CHARGES, order, 'k')).toMatchObject(refusal(502, 'Planted'));
  expect(ledger.entries).toHaveLength(movements);
});
