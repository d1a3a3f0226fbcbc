import { expect, test } from 'vitest';
import { APPLICATIONS, listening, PATH } from '../server/applications.ts';
import { file, setUp } from '../support/engine.ts';
import { sees, useBrowser } from './support.ts';

const open = useBrowser();

test.for([
  ['Express', '/'],
  ['a route handler', ''],
])('mounted in %s, the console stays under its path and asks for no token', async ([name, slash]) => {
  const { engine, start } = await setUp({ workflows: file('do: [ { rest: { wait: P1D } } ]') });
  await start({}, { id: 'order-42' });
  const application = APPLICATIONS[name](engine);
  const asked = [];
  const origin = await listening((request, response) => (asked.push(request.url), application(request, response)));
  const cookies = [{ name: 'user', value: 'ann', domain: '127.0.0.1', path: '/' }];
  const page = await open(`${origin}${PATH}${slash}#/runs`, { storageState: { cookies } });

  await page.getByRole('link', { name: 'order-42' }).click();
  await page.locator('main').getByRole('button', { name: 'Suspend' }).click();
  await page.getByRole('dialog').getByRole('button', { name: 'Suspend' }).click();
  await sees(page.locator('main'), 'suspended: by ann@shop.test');
  expect(page.url()).toBe(`${origin}${PATH}${slash}#/run?id=order-42`);
  expect(asked.filter((url) => !url.startsWith(PATH))).toEqual([]);

  await page.context().clearCookies();
  await sees(page.locator('main'), /load the page again/);
  expect(await page.getByLabel('Token').count()).toBe(0);
});
