import { expect, test } from 'vitest';
import { unwind } from '../support/command.ts';
import { copyRun } from './copy-run.js';
import { sees, serveShop, useBrowser } from './support.ts';

const open = useBrowser();

async function fill({ root, path }) {
  await unwind(['run', 'workflows/checkout.yaml', '--steps', 'steps.js', '--id', 'order'], { cwd: root });
  copyRun(path('unwind.db'), 'order', 99_999);
}

test('a page holds a bounded part of 100,000 runs, or of 3,000 attempts, and links reach the rest', async () => {
  const shop = await serveShop({ prepare: fill });
  await shop.api('runs', { workflow: 'sync', id: 'stubborn', input: { reserve: 'busy' } });
  const page = await open(`${shop.url}/#/runs`);
  const [main, rows] = [page.locator('main'), page.locator('tbody tr')];
  await page.getByRole('link', { name: 'completed 100,000' }).click();
  await page.getByLabel('Workflow').selectOption('checkout');
  await sees(rows.first(), 'order-99999');
  await page.getByRole('link', { name: 'Older' }).click();
  await sees(rows.first(), 'order-99949');
  await page.reload();
  await sees(rows.first(), 'order-99949');
  expect(await rows.count()).toBe(50);
  expect(await page.getByLabel('Workflow').inputValue()).toBe('checkout');
  await page.getByLabel('Error type').fill('RateLimited');
  await page.keyboard.press('Enter');
  await sees(main, 'No run matches');

  await shop.api('runs/stubborn/result?wait=60s');
  await page.goto(shop.runUrl('stubborn'));
  await page.getByRole('link', { name: '2,998 more attempts like this' }).click();
  await sees(main, /Show earlier[^]*attempt 2901 [^]*attempt 3000 /);
  expect(await page.locator('.attempt').count()).toBe(100);
  await page.getByRole('button', { name: 'Show earlier' }).click();
  await sees(main, 'attempt 2801 ');
});
