import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { useTemporal } from '../hosts/temporal/support.ts';
import { dismissDialog, marksOn, PATIENCE, REFUND_FAILS, sees, serveShop, useBrowser } from './support.ts';

const open = useBrowser();
const temporal = useTemporal();
const env = {
  UNWIND_TOKEN: 'acts',
  UNWIND_READ_TOKEN: 'looks',
  UNWIND_KEYS: `one:${Buffer.alloc(32, 7).toString('base64')}`,
};

test('on Temporal, troubles are on the first page and in the metrics, and are repaired from there', async () => {
  const shop = await serveShop({ env, flags: temporal.flags('shop') });
  const look = async (path) => (await fetch(shop.url + path, { headers: { authorization: 'Bearer looks' } })).text();
  const start = { workflow: 'checkout', id: 'fine', input: { id: 'fine' } };
  for (const time of ['first', 'again'])
    expect(await shop.api('runs?wait=60s', start), time).toMatchObject({ output: { reference: 'mail-fine' } });
  expect(shop.calls('charge')).toEqual(['charge fine']);
  await Promise.all([
    ...['a', 'b'].map((id) => shop.start('checkout', id, ...REFUND_FAILS)),
    shop.start('checkout', 'slow', { ship: 'busy' }, { errorType: 'RateLimited' }),
    shop.start('holiday', 'buggy', {}, { status: 'blocked' }),
  ]);

  const page = await open(`${shop.url}/#/?retryingFor=0s`);
  await page.getByLabel('Token', { exact: true }).fill(env.UNWIND_TOKEN);
  await Promise.all([page.waitForEvent('load'), page.keyboard.press('Enter')]);
  const main = page.locator('main');
  const undos = page.getByRole('region', { name: 'The undo of charge failed' });
  for (const text of ['4 runs need attention', 'all runs 5', "reading 'name'", /ship keeps failing[^]*Too many/])
    await sees(main, text);
  await sees(undos, /^2\s+runs[^]*caused by MerchantAccountFrozen/);
  expect((await look('/metrics')).split('\n')).toEqual(
    expect.arrayContaining([
      'unwind_runs_ended_total{workflow="checkout",outcome="completed",error_type="",benign="false"} 1',
      'unwind_runs_ended_total{workflow="checkout",outcome="faulted",error_type="AddressUndeliverable",benign="false"} 2',
      'unwind_undo_attempts_total{workflow="checkout",task="refund",outcome="failed",error_type="RefundRejected",benign="false"} 2',
      'unwind_runs_needing_attention{workflow="checkout",cause="failed-undo"} 2',
      'unwind_runs_needing_attention{workflow="holiday",cause="bug"} 1',
      'unwind_runs{status="blocked"} 1',
      expect.stringMatching(/^unwind_schedule_to_start_seconds_count.workflow="checkout"/),
    ]),
  );

  expect(JSON.parse(await look('/api/attention?retryingFor=0s')).groups).toHaveLength(3);
  for (const id of ['a', 'slow', 'buggy']) {
    const seen = await look(`/api/runs/${id}`);
    expect(JSON.parse(seen)).toMatchObject({ id, encoded: true });
    expect(seen).not.toMatch(/on hold|Too many|reading/);
  }

  await page.goto(shop.runUrl('slow'));
  await main.getByRole('button', { name: 'Suspend' }).click();
  await sees(page.getByRole('dialog'), 'Attempts in flight are told to stop');
  await dismissDialog(page);
  await page.goBack();

  const checkout = 'workflows/checkout.yaml';
  shop.write(checkout, `${readFileSync(shop.path(checkout), 'utf8')}  - added: { set: { version: 2 } }\n`);
  shop.mend();
  await shop.server.printed(/loaded checkout from/);
  for (const name of ['Retry the undo', 'Retry now']) {
    await main.getByRole('button', { name }).click();
    await page.getByRole('dialog').getByRole('button', { name }).click();
    await page.getByRole('dialog').waitFor({ state: 'detached' });
  }
  await sees(page.locator('h1'), '1 run needs attention');
  await shop.until('slow', { output: { reference: 'mail-slow' } });
  expect(await shop.api('runs?wait=60s', { ...start, id: 'new' })).toMatchObject({ output: { version: 2 } });

  await shop.until('a', { status: 'faulted', needsAttention: false });
  await page.goto(shop.runUrl('a'));
  await expect
    .poll(() => marksOn(page), PATIENCE)
    .toMatchObject({ charge: 'undone', refund: 'done', ship: 'failed', confirm: 'not reached' });
  // The embedded host would offer to redrive this run, and Temporal refuses to.
  expect(await main.getByRole('button', { name: 'Redrive' }).count()).toBe(0);
  await page.goto(`${shop.url}/#/runs`);
  await page.getByLabel('Select a', { exact: true }).check();
  await sees(page.getByRole('region', { name: 'Selected runs' }), 'None can be');
  shop.server.child.kill();
  expect((await shop.server.result).exit).toBe(0);
}, 240_000);
