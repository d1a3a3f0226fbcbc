import { explore } from 'unwind/testing';
import { Failure, workflow } from 'unwind/workflow';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { scratchFolder } from '../../support/folder.ts';
import { call, found, gapsOf, search } from './support.ts';

const QUICK = { faults: 0, random: 0 };

const Order = z.strictObject({
  email: z.email(),
  id: z.uuid(),
  currency: z.enum(['EUR', 'USD']),
  cents: z.int().min(50),
  items: z.array(z.object({ sku: z.string().startsWith('sku-'), count: z.int().positive() })).min(1),
});

/** The inputs that reached the workflow's step. */
async function sent(saga) {
  const inputs = [];
  const fakes = () => ({ state: {}, steps: { ship: (input) => void inputs.push(input) } });
  const report = await search(saga, { ...QUICK, fakes });
  expect([found(report), gapsOf(report)]).toEqual([[], []]);
  return inputs;
}

const ship = ({ steps }, order) => steps.ship(order, { commit: true });

test("inputs come from the workflow's schema, with each value of an enum", async () => {
  const inputs = await sent(workflow({ input: Order }, ship));
  expect(new Set(inputs.map((input) => Order.parse(input).currency))).toEqual(new Set(['EUR', 'USD']));
});

test('an input is mended to fit a refinement, which JSON Schema cannot express', async () => {
  const input = z.object({ cents: z.int().refine((cents) => cents >= 500, 'must be at least 500') });
  expect((await sent(workflow({ input }, ship)))[0]).toEqual({ cents: 500 });
});

test('an input is mended to fit a schema that the workflow applies itself', async () => {
  const [input] = await sent(workflow(async (run, order) => ship(run, Order.parse(order))));
  expect(input).toMatchObject({ email: 'user@example.com', items: [{ sku: expect.stringMatching(/^sku-/) }] });
});

test.each([
  /^show-\d+$/,
  /^\+?[1-9]\d{7,14}$/,
  /^[A-Z]{2}\d{2}[A-Z0-9]{11,30}$/,
  /^(?:cus|acct)_\w{14}(\.v\d)?$/,
  /^(?!-)[^\s/]+(?:\/[a-z-]+)*$/,
  /^\p{Lu}\p{Ll}+$/u,
])('a text is made up to match %s', async (pattern) => {
  const Coded = z.object({ code: z.string().regex(pattern).min(3) });
  const parsing = workflow(async (run, order) => ship(run, Coded.parse(order)));
  for (const saga of [workflow({ input: Coded }, ship), parsing]) expect((await sent(saga))[0].code).toMatch(pattern);
});

test('an input is mended to fit refinements that compare its members', async () => {
  const input = z
    .object({ from: z.uuid(), to: z.uuid(), start: z.iso.date(), end: z.iso.date() })
    .refine(({ from, to }) => from !== to, 'the wallets must differ')
    .refine(({ start, end }) => start < end, 'it must start before it ends');
  expect(input.safeParse((await sent(workflow({ input }, ship)))[0]).success).toBe(true);
});

const refuse = () => Promise.reject(new Failure({ type: 'Closed', status: 409 }));
const never = z.object({ code: z.string().refine(() => false, 'is unknown') });

test.each([
  ['code that breaks', workflow(async (_, order) => JSON.parse(order.text)), /fails on made-up data/],
  ['code that fails', workflow(refuse), /even with no fault it fails \(Closed\)/],
  ['a schema that takes nothing', workflow({ input: never }, refuse), /the schema takes.*code: is unknown/],
  ['such a schema before code that completes', workflow({ input: never }, async () => null), /^no run could start/],
  ['a file', [{ parse: { set: '${ .text | fromjson }' } }, call('ship')], /parse fails on made-up data/],
])('a search that completes no schedule fails, and says why: %s', async (_, saga, reason) => {
  expect((await search(saga, QUICK)).findings).toMatchObject([
    { rule: 'never-completes', message: expect.stringMatching(reason) },
  ]);
  expect(await search(saga, { ...QUICK, ignore: ['never-completes'] })).toMatchObject({ findings: [], ignored: 1 });
});

test('the fields that a helper in another module reads are guessed', async () => {
  const { path } = scratchFolder({
    'total.mjs': 'export const total = (order) => order.lines.reduce((sum, line) => sum + line.cents * 2, 0);',
    'order.mjs': `import { workflow } from 'unwind/workflow';
import { total } from './total.mjs';
export const order = workflow((run, input) => run.steps.charge(total(input), { commit: true }));`,
  });
  const report = await explore(path('order.mjs'), QUICK);
  expect([found(report), gapsOf(report)]).toEqual([[], []]);
});
