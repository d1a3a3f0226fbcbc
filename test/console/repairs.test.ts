import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startServices } from '../../examples/checkout/services/index.js';
import { startUnwind } from '../support/command.ts';
import { PROJECT } from '../support/folder.ts';
import { dismissDialog, marksOn, PATIENCE, REFUND_FAILS, sees, serveShop, useBrowser } from './support.ts';

const open = useBrowser();

/** Opens a repair's dialog, checks what it says would happen, and confirms. */
async function repair(page, name, consequence, fields = {}) {
  const dialog = page.getByRole('dialog');
  await page.locator('main').getByRole('button', { name }).click();
  await sees(dialog, consequence);
  for (const [label, text] of Object.entries(fields)) await dialog.getByLabel(label).fill(text);
  await dialog.getByRole('button', { name }).click();
}

test('a checkout whose refund fails is found on the first page, explained, retried and cleared', async () => {
  const frozen = { status: 403, body: { type: 'MerchantAccountFrozen', status: 403, title: 'Payouts are on hold' } };
  let isFrozen = true;
  const services = await startServices({
    onRequest: ({ route }) => isFrozen && route === '/payments/refunds' && frozen,
  });
  onTestFinished(services.close);
  const shop = await serveShop({ workflows: join(PROJECT, 'examples/checkout/checkout.yaml') });
  const page = await open(shop.url);
  await sees(page.locator('h1'), 'Nothing needs attention');

  const order = JSON.parse(readFileSync(join(PROJECT, 'examples/checkout/orders/undeliverable.json'), 'utf8'));
  await shop.start('checkout', 'order-42', { ...order, services: services.url }, { status: 'faulted' });
  await sees(page.locator('h1'), '1 run needs attention');
  await page.getByRole('region', { name: 'The undo of charge failed' }).getByRole('link', { name: 'order-42' }).click();

  await sees(page.getByRole('region', { name: 'Why it faulted' }), /caused by AddressUndeliverable/);
  const trouble = page.getByRole('region', { name: 'The undo of charge failed' });
  await sees(trouble, /communication 403 at refund[^]*caused by MerchantAccountFrozen 403\s*Payouts are on hold/);
  await expect
    .poll(() => marksOn(page), PATIENCE)
    .toMatchObject({ reserve: 'undone', charge: 'undo failed', ship: 'failed and undone' });
  expect(services.ledger.balanced()).toBe(false);

  isFrozen = false;
  await repair(page, 'Retry the undo', 'The undo of “charge” runs again', { Note: 'the hold is lifted' });
  await trouble.waitFor({ state: 'detached' });
  await expect.poll(() => marksOn(page), PATIENCE).toMatchObject({ charge: 'undone', refund: 'done' });
  await sees(page.getByRole('region', { name: 'Timeline' }), 'the hold is lifted');
  await page.getByRole('link', { name: 'Attention' }).click();
  await sees(page.locator('h1'), 'Nothing needs attention');
  expect(services.ledger.balanced()).toBe(true);
});

test('a bulk repair, by keyboard, reaches the runs that were shown and no later one', async () => {
  const shop = await serveShop();
  for (const id of ['a', 'b', 'c']) await shop.start('checkout', id, ...REFUND_FAILS);
  const page = await open(shop.url);
  const { keyboard } = page;
  const [dialog, focused] = [page.getByRole('dialog'), page.locator(':focus')];
  await page.getByRole('link', { name: 'a', exact: true }).waitFor();
  for (const key of ['j', 'j', 'j', 'k']) await keyboard.press(key);
  expect(await focused.innerText()).toBe('b');
  for (const key of ['j', 'Tab', 'Enter']) await keyboard.press(key);
  await sees(dialog, 'Retry the undo (3 runs)');
  await dismissDialog(page);
  expect(await focused.innerText()).toBe('Retry the undo…');

  await keyboard.press('Tab');
  await keyboard.down('Enter');
  await sees(dialog, /its effect stays for good[^]*Mark as undone by hand \(3 runs\)/);
  // The key repeats, which confirms nothing.
  await keyboard.down('Enter');
  await keyboard.up('Enter');
  await shop.start('checkout', 'late', ...REFUND_FAILS);
  await shop.api('runs/c/resolve', {});
  await shop.until('c', { needsAttention: false });
  await keyboard.type('refunded at the desk, j/k');
  await keyboard.press('Enter');
  await sees(dialog, /Accepted for 2 runs, refused for 1 run\.\s+c: [^]*Close/);
  await dismissDialog(page);
  await sees(page.locator('h1'), '1 run needs attention');
  expect(await shop.show('late')).toMatchObject({ needsAttention: true });
  expect(shop.calls('refund')).toHaveLength(4);

  await keyboard.press('/');
  await keyboard.type('a\n');
  await sees(page.locator('main'), 'by hand: refunded at the desk, j/k');
  await expect.poll(() => marksOn(page), PATIENCE).toMatchObject({ charge: 'settled by hand' });
});

test("past its key's window, a step is sent again only once the box is ticked", async () => {
  const late =
    "charge: { call: chargeCard, with: '${ . }', retry: { limit: { attempt: { count: 0 } } }, idempotency: { window: 0ms } }";
  const shop = await serveShop({ prepare: ({ write }) => write('workflows/late.yaml', late) });
  await shop.start('late', 'doubt', { charge: 'down' }, { status: 'faulted' });
  shop.mend();
  const page = await open(shop.runUrl('doubt'));
  const dialog = page.getByRole('dialog');
  await page.getByRole('button', { name: 'Send it again' }).click();
  await dialog.getByRole('button', { name: 'Send it again' }).click();
  await sees(dialog.getByRole('alert'), 'could make charge twice');
  expect(shop.calls('charge')).toHaveLength(1);
  await dialog.getByRole('checkbox').check();
  await dialog.getByRole('button', { name: 'Send it again' }).click();
  await shop.until('doubt', { needsAttention: false });
  expect(shop.calls('charge')).toHaveLength(2);
});

test('each kind of trouble can be repaired from its run, and does what its dialog said', async () => {
  const poll = "poll: { try: { call: bookShipment, with: '${ . }' }, catch: { retry: { delay: 1h } } }";
  const shop = await serveShop({ prepare: ({ write }) => write('workflows/poll.yaml', poll) });
  await Promise.all([
    shop.start('poll', 'polling', { ship: 'busy' }, { errorType: 'RateLimited' }),
    shop.start('checkout', 'doubt', { charge: 'down' }, { status: 'faulted' }),
    shop.start('checkout', 'slow', { ship: 'busy' }, { errorType: 'RateLimited' }),
    shop.start('checkout', 'unwanted', { ship: 'busy' }, { errorType: 'RateLimited' }),
    shop.start('trip', 'ticketed', { mail: 'refuses' }, { status: 'blocked' }),
    shop.start('payout', 'buggy', { cents: '10' }, { status: 'blocked' }),
    shop.start('payout', 'hopeless', { cents: 'ten' }, { status: 'blocked' }),
  ]);
  shop.mend();
  const page = await open(shop.runUrl('doubt'));
  const dialog = page.getByRole('dialog');

  await repair(page, 'It did happen', 'its undo runs', { output: '{ "id": 1e999 }' });
  await sees(dialog.getByRole('alert'), 'too large in id');
  await dialog.getByLabel('output').fill('{ "paymentId": "p-1", "account": 12345678901234567891 }');
  await dialog.getByRole('button', { name: 'It did happen' }).click();
  await shop.until('doubt', { needsAttention: false });
  expect((await shop.show('doubt')).attempts.at(-1)).toMatchObject({
    step: 'refundCard',
    input: { output: { paymentId: 'p-1' } },
  });
  await repair(page, 'Redrive', 'a customer who was refunded is charged again');
  await shop.until('doubt', { status: 'completed' });

  await page.goto(shop.runUrl('polling'));
  await sees(page.locator('main'), /Attempt 2 in /);
  expect(await page.getByRole('region', { name: 'Pending' }).getByRole('button').allInnerTexts()).toEqual([
    'Retry now…',
  ]);
  await repair(page, 'Retry now', 'Every task in the body of “poll” runs again');
  await shop.until('polling', { status: 'completed' });

  await page.goto(shop.runUrl('slow'));
  await repair(page, 'Retry now', 'without waiting');
  await shop.until('slow', { status: 'completed' });

  await page.goto(`${shop.url}/#/runs`);
  for (const id of ['unwanted', 'slow']) await page.getByLabel(`Select ${id}`).check();
  await repair(page, 'Cancel and undo', /In the run unwanted[^]*cannot be resumed/);
  await shop.until('unwanted', { status: 'cancelled' });
  expect(shop.calls('refund')).toEqual(['refund doubt', 'refund unwanted']);

  await page.goto(shop.runUrl('ticketed'));
  await sees(page.locator('main'), 'failed past the point of no return');
  expect(await page.getByRole('button', { name: 'Cancel' }).count()).toBe(0);
  await repair(page, 'It was done by hand', 'is not sent again', { output: '"by post"' });
  await shop.until('ticketed', { status: 'completed', output: 'by post' });
  await expect.poll(() => marksOn(page), PATIENCE).toMatchObject({ itinerary: 'done' });

  await page.goto(shop.runUrl('hopeless'));
  await repair(page, 'Cancel by force', 'Corrected code can no longer carry the run on');
  await shop.until('hopeless', { status: 'cancelled', needsAttention: false });

  await page.goto(shop.runUrl('buggy'));
  const payout = 'workflows/payout.yaml';
  shop.write(payout, readFileSync(shop.path(payout), 'utf8').replace('.cents + 0', '(.cents | tonumber)'));
  await repair(page, 'Move to the current file', 'carries on with that');
  await shop.until('buggy', { status: 'completed' });
});

test('a repair whose answer was lost to a kill is not made again at the next press', async () => {
  const shop = await serveShop();
  for (const id of ['a', 'b']) await shop.start('checkout', id, ...REFUND_FAILS);
  await shop.start('checkout', 'returned', { ship: 'undeliverable' }, { status: 'faulted' });
  const page = await open(shop.url);
  const dialog = page.getByRole('dialog');
  const failedUndos = async (id) =>
    (await shop.show(id)).attempts.filter(({ undo, outcome }) => undo && outcome === 'failed');
  const failedAgain = (id) => expect.poll(() => failedUndos(id), PATIENCE).toHaveLength(2);
  const loseAnswer = (path, before) =>
    page.route(
      path,
      (route) =>
        route
          .fetch()
          .then(before)
          .then(() => route.abort()),
      { times: 1 },
    );

  await loseAnswer('**/api/repairs', async () => {
    for (const id of ['a', 'b']) await failedAgain(id);
    shop.server.child.kill('SIGKILL');
    await shop.server.result;
  });
  await repair(page, 'Retry the undo', '(2 runs)');
  await sees(dialog, /did not answer[^]*may or may not have reached 2 runs[^]*safe to press again/);
  const flags = ['--workflows', 'workflows', '--steps', 'steps.js', '--port', new URL(shop.url).port];
  await startUnwind(['serve', ...flags], { cwd: shop.root }).printed(/Serving/);
  await shop.start('checkout', 'c', ...REFUND_FAILS);
  await page.reload();
  await repair(page, 'Retry the undo', /may or may not have reached 2 runs\. It has not been sent to 1 other run/);
  await sees(dialog, /Accepted for 3 runs\. An earlier press had reached 2 runs[^]*Close/);
  await failedAgain('c');
  const refunds = (id) => shop.calls('refund').filter((call) => call === `refund ${id}`).length;
  expect(['a', 'b', 'c'].map(refunds)).toEqual([2, 2, 2]);

  // Once it is answered, a press is a new repair.
  await dismissDialog(page);
  await repair(page, 'Retry the undo', '(3 runs)');
  await expect.poll(() => ['a', 'b', 'c'].map(refunds), PATIENCE).toEqual([3, 3, 3]);
  await dialog.waitFor({ state: 'detached' });

  await page.goto(shop.runUrl('returned'));
  await loseAnswer('**/redrive', () => shop.until('returned', { status: 'faulted' }));
  await repair(page, 'Redrive', 'charged again');
  await sees(dialog, 'may or may not have reached the run');
  await dialog.getByRole('button', { name: 'Redrive' }).click();
  await sees(dialog, 'An earlier press had reached 1 run');
  expect(shop.calls('charge').filter((call) => call === 'charge returned')).toHaveLength(2);
});

test('refunds that are refused for different reasons are apart, and a bulk repair shows what it touches', async () => {
  const problem = (status, type, detail) => ({ status, body: { type, status, detail } });
  const refusals = [
    problem(403, 'AccountFrozen', 'Payment pay_81 of 12.50 EUR is on hold'),
    problem(403, 'AccountFrozen', 'Payment pay_7 of 1,300.00 EUR is on hold'),
    problem(409, 'AlreadyRefunded', 'Payment pay_3 was refunded in full'),
    problem(409, 'AlreadyRefunded', 'Payment pay_44 was refunded in full'),
    problem(409, 'AlreadyRefunded', 'Payment pay_5 was refunded in part'),
  ];
  const services = await startServices({ onRequest: ({ route }) => route === '/payments/refunds' && refusals.shift() });
  onTestFinished(services.close);
  const shop = await serveShop({ workflows: join(PROJECT, 'examples/checkout/checkout.yaml') });
  const order = JSON.parse(readFileSync(join(PROJECT, 'examples/checkout/orders/undeliverable.json'), 'utf8'));
  for (const id of ['f1', 'f2', 'r1', 'r2', 'partly'])
    await shop.start('checkout', id, { ...order, services: services.url }, { status: 'faulted' });
  const page = await open(shop.url);
  const dialog = page.getByRole('dialog');
  const card = (type) => page.getByRole('region', { name: 'The undo of charge failed' }).filter({ hasText: type });
  await sees(card('AccountFrozen'), /^2\s+runs/);
  await sees(card('AlreadyRefunded'), /^3\s+runs/);

  await card('AccountFrozen').getByRole('button', { name: 'Retry the undo' }).click();
  await sees(dialog, /2 runs, such as f2: communication \(403\): AccountFrozen: Payment pay_7/);
  expect(await dialog.getByRole('group', { name: 'Their errors' }).getByRole('checkbox').count()).toBe(0);
  await dismissDialog(page);

  await card('AlreadyRefunded').getByRole('button', { name: 'Mark as undone by hand' }).click();
  await sees(dialog, /worded differently[^]*2 runs, such as r2[^]*1 run, partly/);
  await dialog.getByLabel('refunded in part').uncheck();
  await dialog.getByRole('button', { name: 'Mark as undone by hand (2 runs)' }).click();
  const needy = async () => (await shop.api('runs?needsAttention=true')).runs.map(({ id }) => id);
  await expect.poll(needy, PATIENCE).toEqual(['partly', 'f2', 'f1']);
});
