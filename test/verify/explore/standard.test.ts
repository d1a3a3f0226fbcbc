import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { explore } from 'unwind/testing';
import { expect, onTestFinished, test } from 'vitest';
import { scratchFolder } from '../../support/folder.ts';
import { call, fileOf, found, gapsOf, search, undoable } from './support.ts';

const ONE = { faults: 1, random: 0 };
const read = (name) => call(name, { readOnly: true });
const isClean = (report) => expect([found(report), gapsOf(report), report.unreached]).toEqual([[], [], []]);
const child = (name, more) => ({
  [name]: { run: { workflow: { namespace: 'test', name, version: '1.0.0' } }, ...more },
});

test('a process is an effect, and is never started', async () => {
  const trace = join(scratchFolder().root, 'trace');
  const code = `require('node:fs').writeFileSync(${JSON.stringify(trace)}, '')`;
  const tasks = [
    { shell: { run: { shell: { command: `touch '${trace}'` } } } },
    { script: { run: { script: { language: 'js', code }, await: false } } },
  ];
  expect(found(await search(tasks, ONE))).toEqual(expect.arrayContaining(['effect-left script', 'effect-left shell']));
  expect(existsSync(trace)).toBe(false);
});

test('a process gives what its `return` asks for', async () => {
  const shell = (wanted) => ({ run: { shell: { command: 'true' }, return: wanted }, readOnly: true });
  const tasks = [
    { print: { ...shell('stdout'), output: { as: '${ fromjson | .version }' } } },
    { check: shell('code') },
    { route: { switch: [{ fine: { when: '. == 0', then: 'end' } }] } },
    read('repair'),
  ];
  isClean(await search(tasks, ONE));
});

test('a child in a file is searched with its parent', async () => {
  const document = { dsl: '1.0.3', namespace: 'test', name: 'part', version: '1.0.0' };
  const workflows = [fileOf([undoable('hold', 'release'), call('notify')], { document })];
  const tasks = [child('part', { retry: { limit: { attempt: { count: 1 } } } }), read('last')];
  expect(found(await search(tasks, { ...ONE, workflows }))).toEqual(['effect-left notify', 'unknown-outcome notify']);
});

test('the failure of a child that is not given is still tried', async () => {
  const report = await search([call('notify'), child('part')], { replay: 'refused:part' });
  expect(report.story).toContain('the child part faults with Refused (422)');
  expect(found(report)).toEqual(['effect-left notify']);
});

test.each([
  [{ correlate: { order: { from: '.orderId', expect: '${ .id }' } } }],
  [{ correlate: { order: { from: '${ .data.order.ref }', expect: '${ .id }' } } }],
  [{ with: { type: 'paid', data: { orderId: '${ .id }' } } }],
])('an event is made out to the run that listens with %j', async (filter) => {
  const paid = { listen: { to: { one: { with: { type: 'paid' }, ...filter } } }, timeout: { after: '1d' } };
  const tasks = [read('open'), { paid }, read('ship')];
  isClean(await search(tasks, ONE));
  isClean(await search(tasks, { ...ONE, events: { paid: [{ cents: 5 }] } }));
});

test('the work for each event is searched, until the event that ends it', async () => {
  const to = { any: [{ with: { type: 'bid' } }], until: { one: { with: { type: 'closed' } } } };
  const bids = (task) => [
    { bids: { listen: { to }, timeout: { after: '1d' }, foreach: { do: [task] } } },
    read('last'),
  ];
  isClean(await search(bids(undoable('hold', 'release')), ONE));
  expect(found(await search(bids(call('hold')), ONE))).toEqual(['effect-left hold', 'unknown-outcome hold']);
});

test("a story tells a parallel loop's calls apart", async () => {
  const each = { for: { in: '${ [1, 2] }', concurrency: 2 }, do: [undoable('pay', 'refund', { with: '${ $item }' })] };
  const { story } = await search([{ each }], { replay: 'first:pay,refused:pay@2' });
  expect(story.slice(0, 2)).toEqual(['pay #1 succeeds', 'pay #2 is refused for good']);
  expect(story.filter((line) => line.startsWith('the undo of pay #'))).toHaveLength(2);
});

test('a workflow that events start is given a list of them', async () => {
  const schedule = { on: { one: { with: { type: 'ordered' } } } };
  const tasks = [call('look', { readOnly: true, with: { id: '${ $workflow.input[0].data.id }' } })];
  isClean(await explore(fileOf(tasks, { schedule }), ONE));
});

test('no connector is reached, and each is an effect unless it reads', async () => {
  let connections = 0;
  const server = createServer((socket) => (connections++, socket.destroy()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  const { port } = server.address();
  const endpoint = `http://127.0.0.1:${port}/`;
  const service = { name: 'Shop', host: '127.0.0.1', port };
  const tasks = [
    { http: { call: 'http', with: { method: 'post', endpoint } } },
    { openapi: { call: 'openapi', with: { document: { endpoint }, operationId: 'pay' } } },
    { grpc: { call: 'grpc', with: { proto: { endpoint }, service, method: 'Pay' } } },
    { tools: { call: 'mcp', with: { method: 'tools/list', transport: { http: { endpoint } } } } },
    { agent: { call: 'a2a', with: { method: 'message/send', server: endpoint, parameters: { message: {} } } } },
  ];
  const report = await search(tasks, { ...ONE, ignore: ['unknown-outcome'] });
  expect(found(report)).toEqual(['agent', 'grpc', 'http', 'openapi'].map((name) => `effect-left ${name}`));
  expect(connections).toBe(0);
});

const subscription = (consume, more) => {
  const foreach = { do: [call('look', { readOnly: true, with: { id: '${ $item.payload.id }' } })] };
  const given = { document: { endpoint: 'api.yaml' }, operation: 'orders', subscription: { consume, foreach } };
  return [{ orders: { call: 'asyncapi', with: given, ...more } }, read('last')];
};

test('a subscription gets messages, and must cope with none', async () => {
  const { findings } = await search(subscription({ amount: 2 }), ONE);
  expect(findings).toMatchObject([{ rule: 'never-ends', task: '/do/0/orders', token: 'never:orders' }]);
  isClean(await search(subscription({ amount: 2, for: { days: 1 } }), ONE));
  const { story } = await search(subscription({ amount: 1 }), { replay: 'usual' });
  expect(story).toEqual(['orders gets a message', 'look succeeds', 'last succeeds', 'the run completes']);
});

test('a deadline around a silent subscription passes', async () => {
  const limited = [{ limited: { do: subscription({ amount: 1, for: { days: 1 } }), timeout: { after: '1h' } } }];
  const { story } = await search(limited, { replay: 'never:orders' });
  expect(story.slice(1)).toEqual(['a deadline of 1h passes', 'the run faults with timeout (408)']);
});

test("an extension's steps and a function from another file are searched", async () => {
  const extensions = [{ audit: { extend: 'call', before: [call('record')] } }];
  const report = await explore(fileOf([read('look')], { use: { extensions } }), ONE);
  expect(found(report)).toEqual(['effect-left record', 'unknown-outcome record']);

  const pay = pathToFileURL(scratchFolder().write('function.yaml', 'do: [charge: { call: charge }]')).href;
  const { findings } = await search([{ pay: { call: pay } }, read('last')], { ...ONE, ignore: ['unknown-outcome'] });
  expect(findings).toMatchObject([{ rule: 'effect-left', task: expect.stringMatching(/charge$/), line: 8 }]);
});
