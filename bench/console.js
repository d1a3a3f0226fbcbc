// How long the console's pages take to show in Chromium, from an empty cache, with 100,000 runs. Build first.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { chromium } from 'playwright-core';
import { openEngine } from 'unwind';
import { findProgram } from '../scripts/programs.js';
import { copyRun } from '../test/console/copy-run.js';
import * as steps from '../test/console/shop/steps.js';

const FAILED_UNDOS = 1200;
const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const shop = at('test/console/shop');
const folder = mkdtempSync(join(tmpdir(), 'unwind-bench-'));
process.chdir(folder);

const engine = await openEngine({ db: 'unwind.db', workflows: [`${shop}/workflows`], steps, log() {} });
const play = async (workflow, id, input) => (await engine.start(workflow, input, { id })).carryOn();
await play('checkout', 'order', {});
await play('sync', 'stubborn', { reserve: 'busy' });
await Promise.all(
  Array.from({ length: FAILED_UNDOS }, (_, n) => play('checkout', `stuck-${n}`, { ship: 'refuses', refund: 'closed' })),
);
await engine.close();
copyRun('unwind.db', 'order', 100_000 - FAILED_UNDOS - 2);

const flags = ['--workflows', `${shop}/workflows`, '--steps', `${shop}/steps.js`, '--port', '0'];
const server = spawn(process.execPath, [at('dist/cli/main.js'), 'serve', ...flags], {
  stdio: ['ignore', 'ignore', 'pipe'],
});
const url = await new Promise((resolve) =>
  server.stderr.on('data', (text) => /http:\/\/[\d.:]+/.exec(text)?.forEach(resolve)),
);
const browser = await chromium.launch({ executablePath: findProgram('chromium') });
try {
  const pages = {
    [`attention, with ${FAILED_UNDOS} failed undos`]: ['#/', 'text=MerchantAccountFrozen'],
    'the newest runs': ['#/runs', 'tbody tr'],
    'the oldest run, by a filter': ['#/runs?workflow=sync', 'tbody tr'],
    'a run': ['#/run?id=stuck-0', 'svg a'],
    'a run with 3,000 attempts': ['#/run?id=stubborn', 'svg a'],
  };
  for (const [name, [route, shown]] of Object.entries(pages)) {
    const times = [];
    for (let round = 0; round < 5; round++) {
      const page = await browser.newPage();
      const start = performance.now();
      await page.goto(`${url}/${route}`);
      await page.locator(shown).first().waitFor();
      times.push(performance.now() - start);
      await page.close();
    }
    console.log(`${name}: ${Math.round(times.sort((one, other) => one - other)[2])} ms (median of 5)`);
  }
  const page = await browser.newPage();
  await page.goto(url);
  await page.getByRole('button', { name: 'Mark as undone by hand' }).click();
  const start = performance.now();
  await page.getByRole('button', { name: '(1,200 runs)' }).click();
  await page.getByText('Nothing needs attention').waitFor({ timeout: 0 });
  console.log(`resolving ${FAILED_UNDOS} runs in bulk: ${Math.round(performance.now() - start)} ms`);
} finally {
  await browser.close();
  server.kill();
  await once(server, 'exit');
  rmSync(folder, { recursive: true });
}
