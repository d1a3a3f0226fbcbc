import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Failure } from 'unwind';
import { workflow } from 'unwind/workflow';
import { expect, test } from 'vitest';
import { file, play, setUp } from '../support/engine.ts';
import { PROJECT } from '../support/folder.ts';
import { permanent, unavailable } from '../support/steps.ts';

const PAGE = readFileSync(join(PROJECT, 'docs/failures.md'), 'utf8');

/** The workflows that a section of the page shows, in each language. */
function shownIn(heading) {
  const section = PAGE.split('\n## ').find((text) => text.startsWith(`${heading}\n`));
  const blocks = (language) => [...section.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 'gs'))];
  const [[, yaml]] = blocks('yaml');
  const [, code] = blocks('ts').find(([, text]) => text.includes('run.'));
  const body = new Function('Failure', `return async (run, order) => {${code}}`)(Failure);
  return [
    ['a file', file(yaml.startsWith('-') ? `do:\n${yaml}` : yaml)],
    ['TypeScript', { test: workflow(body) }],
  ];
}

const SECTIONS = [
  ['Transient', { chargePayment: [unavailable(), 'paid'] }, 'completed', ['chargePayment', 'chargePayment']],
  ['Slow or dead', { exportOrders: [unavailable(), 'done'] }, 'completed', ['exportOrders', 'exportOrders']],
  [
    'Permanent',
    { chargePayment: [], bookShipment: [permanent('AddressUndeliverable')], tellCustomer: [], refundPayment: [] },
    'faulted',
    ['chargePayment', 'bookShipment', 'tellCustomer', 'refundPayment'],
  ],
  [
    'Unknown outcome',
    { chargePayment: [unavailable({ retryable: false })], refundByKey: [] },
    'faulted',
    ['chargePayment', 'refundByKey'],
  ],
  ['Outage', { liveRate: [unavailable()], flatRate: [] }, 'completed', [...Array(5).fill('liveRate'), 'flatRate']],
];

test.each(SECTIONS.flatMap(([heading, ...rest]) => shownIn(heading).map((shown) => [heading, ...shown, ...rest])))(
  '"%s" works as shown in %s',
  async (_, __, shown, replies, status, order) => {
    const world = await play(shown, { replies });
    expect([world.status, world.needsAttention, world.order()]).toEqual([status, false, order]);
  },
);

test.each(shownIn('Needs a person'))('"Needs a person" works as shown in %s', async (_, workflows) => {
  expect((await play(workflows)).error.status).toBe(408);
  const run = await (await setUp({ workflows })).start();
  await run.send({ type: 'review.decided', data: { approved: true } });
  expect(await run.carryOn()).toBe('completed');
});
