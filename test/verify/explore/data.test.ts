import { explore } from 'unwind/testing';
import { workflow } from 'unwind/workflow';
import { expect, test } from 'vitest';
import { call, fileOf, found, gapsOf, search, undoable } from './support.ts';

const ONE = { faults: 1, random: 0 };
const read = (name, more) => call(name, { readOnly: true, ...more });
const unreached = (report) => report.unreached.map(({ task }) => task.split('/').at(-1));
const isClean = (report) => expect([found(report), gapsOf(report), unreached(report)]).toEqual([[], [], []]);
const http = (method, more) => ({
  [method]: { call: 'http', with: { method, endpoint: 'http://127.0.0.1:9/x' }, ...more },
});
const handling = (body, ...handlers) => [{ guard: { try: [body], catch: { errors: { one: handlers } } } }];
const then = (name) => ({ do: [{ [name]: { set: { handled: true } } }] });

test('a GET, what is read-only, an empty undo and what follows a commit are no effects', async () => {
  isClean(
    await search([http('get'), read('look'), call('log', { undo: [] }), call('pay', { commit: true }), http('put')]),
  );
  expect(found(await search([http('post')], ONE))).toEqual(['effect-left post', 'unknown-outcome post']);
});

test('guesses get through conditions, loops and polls', async () => {
  const poll = [
    read('list'),
    { each: { for: { in: '${ .items }' }, do: [undoable('hold', 'release', { if: '$item.count > 3' })] } },
    read('poll'),
    { check: { switch: [{ again: { when: '.state == "pending"', then: 'poll' } }] } },
    read('last'),
  ];
  isClean(await search(poll, ONE));
});

test('a result that is used as a list is guessed to be one', async () => {
  const each = { each: { for: { in: '${ . }' }, do: [undoable('pay', 'refund', { with: '${ $item.id }' })] } };
  isClean(await search([read('due'), each, { keep: { set: '${ .seen + [1] }' } }], ONE));
  const code = workflow(async ({ steps }, order) => {
    const rows = await steps.due(order, { readOnly: true });
    const { rate } = await steps.rate(order, { readOnly: true });
    for (const row of rows) await steps.pay({ id: row.id, rate }, { commit: true });
  });
  isClean(await search(code, ONE));
});

test('each case of a switch in code is tried', async () => {
  const code = workflow(async ({ steps }, order) => {
    switch (order.kind) {
      case 'card':
        return steps.charge(order, { commit: true });
      case 'invoice':
        return steps.bill(order, { commit: true });
    }
  });
  isClean(await search(code, ONE));
});

test('a listener for several events gets one that each filter takes', async () => {
  const all = [
    { with: { type: 'heat', data: '${ .degrees > 38 }' } },
    { with: { type: 'pulse', data: '${ .beats < 60 }' } },
  ];
  const report = await search([{ watch: { listen: { to: { all } }, timeout: { after: '1h' } } }, read('page')], {
    replay: 'usual',
  });
  expect(report.story.map((line) => line.split(',')[0])).toEqual([
    'the event heat comes',
    'the event pulse comes',
    'page succeeds',
    'the run completes',
  ]);
});

test('an undo that reads an id which the sample does not have is broken', async () => {
  const reading = (id) => [call('pay', { undo: [call('refund', { with: { id, cents: 5 } })] }), read('next')];
  const options = { ...ONE, samples: { pay: [{ paymentId: 'p-1' }] }, ignore: ['unknown-outcome'] };
  expect(found(await search(reading('${ .paymentID }'), options))).toEqual(['undo-breaks pay']);
  isClean(await search(reading('${ .paymentId }'), options));
});

test('an undo with no output is shown where the effect was made', async () => {
  const undo = { after: 'attempt', do: [call('refund', { with: { payment: '${ .paymentId }' } })] };
  const { findings } = await search([call('pay', { undo }), read('next')], ONE);
  expect(findings).toMatchObject([{ rule: 'undo-lacks-output', token: 'lost:pay' }]);
});

test('awaiting what is not of the run is a finding on any data', async () => {
  expect(found(await search(workflow(() => new Promise(() => {}))))).toEqual(['workflow-breaks ']);
});

test('what breaks on made-up data is a gap, and a sample closes it', async () => {
  const tasks = [read('quote'), { parse: { set: '${ .text | fromjson }' } }, call('book', { commit: true })];
  const guessed = await search(tasks, ONE);
  expect([found(guessed), unreached(guessed)]).toEqual([['never-completes '], ['book']]);
  expect(gapsOf(guessed)).toEqual([
    expect.stringMatching(/^parse fails on made-up data/),
    'no schedule completed the run',
  ]);
  isClean(await search(tasks, { ...ONE, samples: { quote: [{ text: '{}' }] } }));
  isClean(await search([read('quote', { metadata: { samples: [{ text: '1' }] } }), ...tasks.slice(1)], ONE));

  const code = workflow(async ({ steps }) => JSON.parse((await steps.quote({}, { readOnly: true })).text));
  const report = await search(code, ONE);
  expect([found(report), gapsOf(report)[0]]).toEqual([
    ['never-completes '],
    expect.stringContaining('the code after quote fails on made-up data'),
  ]);
});

test('results fit their schema, with each value of an enum', async () => {
  const properties = { tier: { enum: ['gold', 'tin'] }, points: { type: 'integer', minimum: 10 } };
  const schema = {
    document: { type: 'object', properties, required: ['tier', 'points'], additionalProperties: false },
  };
  isClean(await search([read('rate', { output: { schema } }), read('cheap', { if: '.tier | startswith("t")' })], ONE));
});

test('a sample or a fake that nothing uses is named', async () => {
  const report = await search([read('quote')], {
    ...ONE,
    samples: { qoute: [1] },
    fakes: () => ({ state: {}, steps: { pay() {} } }),
  });
  expect(gapsOf(report)).toEqual(['no schedule had a use for samples.qoute, fakes.pay']);
});

test('events correlate with the input, and each of several comes', async () => {
  const filter = (type) => ({ with: { type }, correlate: { order: { from: '.orderId', expect: '${ .orderId }' } } });
  const listen = { to: { all: [filter('paid'), filter('packed')] } };
  isClean(
    await search([{ both: { listen, timeout: { after: '1d' } } }, read('next')], { ...ONE, input: { orderId: 7 } }),
  );
});

test('an event that no guess satisfies is a gap, and `events` closes it', async () => {
  const listen = { to: { one: { with: { type: 'bid', data: '${ .code | test("^X") }' } } } };
  const tasks = [{ bid: { listen, timeout: { after: '1d' } } }, read('next')];
  expect(gapsOf(await search(tasks, ONE))[0]).toMatch(/^bid took none of the events/);
  isClean(await search(tasks, { ...ONE, events: { bid: [{ code: 'X1' }] } }));
});

test('a handler is reached by the error that it names', async () => {
  isClean(
    await search(
      handling(read('pay'), { with: { type: 'Declined' }, ...then('a') }, { when: '.status == 429', ...then('b') }),
      ONE,
    ),
  );
  isClean(
    await search(
      handling(http('get'), { with: { status: 404 }, ...then('a') }, { with: { status: 408 }, ...then('b') }),
      ONE,
    ),
  );
});

test.each([
  ['behind one that takes everything', handling(read('pay'), then('a'), { with: { type: 'Declined' } }), {}],
  ['for a type that HTTP never gives', handling(http('get'), { with: { type: 'NotFound' } }), {}],
  [
    'for a status that counts as success',
    handling(http('get', { statuses: { ok: [404] } }), { with: { status: 404 } }),
    {},
  ],
  [
    'for a misspelt type',
    handling(read('pay'), { with: { type: 'Declnied' } }),
    { failures: { pay: [{ type: 'Declined' }] } },
  ],
])('a handler %s is a finding', async (_, tasks, options) => {
  expect(found(await search(tasks, { ...ONE, ...options }))).toEqual(['handler-unreached guard']);
});

test.each([
  ['a condition', handling(read('pay'), { when: '.detail | length > 500' }), ONE],
  ['more faults', handling(read('pay'), { with: { type: 'Declined' } }), { faults: 0, random: 0 }],
  ['other data', handling({ sum: { set: { sum: '${ 1 + 1 }' } } }, {}), ONE],
])('a handler that may need %s is only a gap', async (_, tasks, options) => {
  const report = await search(tasks, options);
  expect([found(report), gapsOf(report)]).toEqual([[], [expect.stringContaining('no schedule reaches')]]);
});

test('an undo that skips its step or hides its failure leaves the effect', async () => {
  const undoing = (task) => [call('pay', { undo: { after: 'attempt', do: [task] } }), read('next')];
  expect(found(await search(undoing(call('refund', { if: '. != null' }))))).toEqual(['undo-lacks-output pay']);
  expect(found(await search(undoing({ quietly: { try: [call('refund')], catch: {} } })))).toEqual(['effect-left pay']);
});

test('a handler in an undo may raise the failure in its own words', async () => {
  const rewording = {
    try: [call('refund')],
    catch: { do: [{ say: { raise: { error: { type: 'RefundFailed', status: 500 } } } }] },
  };
  isClean(await search([call('pay', { undo: { after: 'attempt', do: [{ rewording }] } }), read('next')]));
});

test('an undo that runs out of time, or calls for an operator, is not broken', async () => {
  const undoing = (task) => [call('pay', { undo: { after: 'attempt', do: [task] } }), read('next')];
  const known = { input: {}, samples: { pay: [{}], next: [{}], refund: [{}] } };
  isClean(
    await search(undoing({ limited: { do: [call('refund')], timeout: { after: '1h' } } }), { ...known, random: 0 }),
  );
  expect(found(await search(undoing({ byHand: { raise: { error: { type: 'RefundByHand' } } } }), known))).toEqual([]);
});

test("a function's step is covered by its caller's undo, and found at its own line", async () => {
  const use = { functions: { pay: { call: 'charge' } } };
  isClean(await explore(fileOf([undoable('pay', 'refund'), read('next')], { use }), ONE));
  const { findings } = await explore(fileOf([call('pay')], { use }), ONE);
  expect(findings[0]).toMatchObject({ task: '/use/functions/pay', line: 8 });
});

test('a fallback that returns from a catch does not end the run early', async () => {
  const fallback = workflow(async ({ steps }) => {
    await steps.charge({}, { undo: { step: 'refund', after: 'attempt' } });
    try {
      return await steps.rate({}, { readOnly: true });
    } catch {
      return 0;
    }
  });
  isClean(await search(fallback));
});
