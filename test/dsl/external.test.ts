import { once } from 'node:events';
import { createServer } from 'node:http';
import { openEngine } from 'unwind';
import { expect, onTestFinished, test } from 'vitest';
import { readWorkflow } from '../../src/dsl/read/index.ts';
import { unwind } from '../support/command.ts';
import { gatheredLog, play, setUp } from '../support/engine.ts';
import { scratchFolder } from '../support/folder.ts';
import { permanent } from '../support/steps.ts';
import { BOOM, playTasks, standard, workflowOf } from './support.ts';

/** Serves `files`, which a test may change. */
async function site(files) {
  const requests = [];
  const server = createServer(({ url, headers }, response) => {
    requests.push([url, headers.authorization]);
    response.writeHead(url in files ? 200 : 404).end(files[url]);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => (server.closeAllConnections(), void server.close()));
  return { url: `http://127.0.0.1:${server.address().port}`, requests };
}

/** Runs `flow.yaml` of a folder. */
async function inFolder(files, input) {
  const { path } = scratchFolder(files);
  const engine = await openEngine({ db: ':memory:', workflows: [path('flow.yaml')], log: gatheredLog().log });
  onTestFinished(() => engine.close());
  return (await engine.start('test', input)).result();
}

const caught = (task) => `all: { try: [ ${task} ], catch: { do: [ say: { set: '\${ $error }' } ] } }`;
const GREET = '/functions/greet/1.0.0/function.yaml';
const catalogAt = (url) => `use: { catalogs: { shop: { endpoint: ${url} } } }`;

test('a function from a catalog is read once, with credentials from a secret, and pinned with the run', async () => {
  const files = { [GREET]: `set: '\${ "hello \\(.name)" }'` };
  const { url, requests } = await site(files);
  const endpoint = `{ uri: ${url}, authentication: { bearer: { use: token } } }`;
  const workflows = workflowOf(
    ['hear: { listen: { to: { any: [] } } }', 'a: { call: greet:1.0.0@shop, with: { name: you } }'],
    {
      more: `use: { secrets: [token], catalogs: { shop: { endpoint: ${endpoint} } } }`,
    },
  );
  const world = await setUp({ workflows, secrets: () => 'sesame' });
  const { id } = await world.start();
  expect(requests).toEqual([[GREET, 'Bearer sesame']]);
  files[GREET] = `set: '\${ "goodbye \\(.name)" }'`;
  const runs = [(await world.reopen()).run(id), await world.start()];
  for (const run of runs) await run.send({ type: 'go' });
  expect(await Promise.all(runs.map((run) => run.result()))).toEqual(['hello you', 'goodbye you']);
});

test("a function's failure is caught, and its undos run, in the standard's flow whatever the caller's", async () => {
  const body = `do:
  - hold: { call: hold, undo: [ pick: { set: '\${ .id }' }, free: { call: free, with: { id: '\${ . }' } } ] }
  - id: { set: '\${ .id }' }
  - pay: { call: pay, with: { id: '\${ . }' } }`;
  const { url } = await site({ '/order/function.yaml': body });
  const { output, calls } = await play(`all: { try: [ a: { call: ${url}/order } ], catch: { as: why } }`, {
    replies: { hold: [{ id: 7 }], pay: [permanent()], free: [] },
  });
  expect([output.why.type, calls.map(({ input }) => input)]).toEqual(['Refused', [{}, { id: 7 }, { id: 7 }]]);
});

test('the default catalog is beside the file, and paths in a function start from its own folder', async () => {
  const files = {
    'flow.yaml': workflowOf('a: { call: greet:1.0.0@default, with: { name: you, loud: true, other: null } }'),
    [GREET]: `input: { schema: { resource: { endpoint: input.json } } }
run: { script: { language: js, source: { endpoint: greet.js }, arguments: '\${ . }' } }`,
    'functions/greet/1.0.0/input.json': '{ "required": ["name"] }',
    'functions/greet/1.0.0/greet.js': '\ufeffconsole.log(process.argv.slice(2).join())\r\n',
  };
  expect(await inFolder(files)).toBe('--name=you,--loud\n');
});

test('a script that cannot be read is an error to catch, with nothing left in doubt', async () => {
  const { url } = await site({});
  const { output, incidents } = await playTasks(
    caught(`a: { run: { script: { language: js, source: { endpoint: ${url}/a.js } } } }`),
  );
  expect([output, incidents]).toMatchObject([{ type: standard('configuration'), cause: { status: 404 } }, []]);
});

test('an external schema, and those it refers to, check the data; credentials stay at their origin', async () => {
  const other = await site({ '/cents.json': '{ "type": "integer" }' });
  const { url, requests } = await site({
    '/s/all.yaml': `$defs: { order: { properties: { id: { $ref: id.json }, cents: { $ref: '${other.url}/cents.json' } } } }`,
    '/s/id.json': '{ "type": "string" }',
  });
  const endpoint = `{ uri: '${url}/s/all.yaml#/$defs/order', authentication: { bearer: { token: t } } }`;
  const task = caught(`a: { input: { schema: { resource: { endpoint: ${endpoint} } } }, set: { fits: true } }`);
  const outputOf = async (input) => (await playTasks(task, { input })).output;
  expect(await outputOf({ id: 'a', cents: 1 })).toEqual({ fits: true });
  expect([requests.map(([, token]) => token), other.requests]).toEqual([
    ['Bearer t', 'Bearer t'],
    [['/cents.json', undefined]],
  ]);
  expect(await outputOf({ id: 'a', cents: 1.5 })).toMatchObject({
    type: standard('validation'),
    detail: expect.stringContaining('/cents must be integer'),
  });
});

test('an inline schema may refer to local files', async () => {
  const files = {
    'flow.yaml': workflowOf('a: { set: {} }', {
      more: 'input: { schema: { document: { $ref: schemas/order.json } } }',
    }),
    'schemas/order.json': '{ "properties": { "id": { "$ref": "id.json" } } }',
    'schemas/id.json': '{ "type": "string" }',
  };
  await expect(inFolder(files, { id: 1 })).rejects.toThrow('/id must be string');
});

test.each([
  [undefined, /0\.yaml:3:\d+: error: the function \S+ cannot be loaded: .*404/],
  ['set: [', /0\.yaml:3:\d+: error: in \S+function.yaml:1:\d+: this is not valid YAML/],
  ['do: [ a: { wait: 5 } ]', /0\.yaml:3:\d+: error: in \S+function.yaml, at \/do\/0\/a\/wait: .*needs a unit/],
  ['call: greet:1.0.0@shop', /calls itself/],
  ['call: file:///tmp/other.yaml', /only a local document can refer to local files/],
  [`set: { a: ${'x'.repeat(1_000_000)} }`, /over the limit of 1000000 bytes/],
])('a function that is of no use is refused at its call (%#)', async (text, message) => {
  const { url } = await site(text ? { [GREET]: text } : {});
  await expect(playTasks(['a: { call: greet:1.0.0@shop }', BOOM], { more: catalogAt(url) })).rejects.toThrow(message);
});

test.each([
  ['https://github.com/org/repo', 'https://raw.githubusercontent.com/org/repo/HEAD'],
  ['https://github.com/org/repo/tree/v2/lib/', 'https://raw.githubusercontent.com/org/repo/v2/lib'],
  ['https://gitlab.com/org/team/repo', 'https://gitlab.com/org/team/repo/-/raw/HEAD'],
  ['https://git.example/org/repo/-/tree/main', 'https://git.example/org/repo/-/raw/main'],
])('the catalog %s is looked for at %s', (endpoint, root) => {
  // Compiling only says what it would need.
  const text = workflowOf('a: { call: greet:1.0.0@shop }', { more: catalogAt(endpoint) });
  expect(readWorkflow(text, { file: 'a.yaml' }).wanted).toMatchObject([{ url: root + GREET }]);
});

test('validate, lint and graph ask no server, and validate --fetch and explore do', async () => {
  const { url, requests } = await site({ [GREET]: 'do: [ hold: { call: hold }, pay: { call: pay } ]' });
  const file = scratchFolder().write('a.yaml', workflowOf('a: { call: greet:1.0.0@shop }', { more: catalogAt(url) }));
  const [validated, ...others] = await Promise.all(['validate', 'lint', 'graph'].map((name) => unwind([name, file])));
  expect([validated.exit, validated.stderr, requests]).toEqual([0, expect.stringContaining('was not read'), []]);
  expect(others.map(({ stdout }) => stdout)).toEqual([
    expect.stringContaining('1 file'),
    expect.stringContaining('greet'),
  ]);
  expect(await unwind(['validate', '--fetch', file])).toMatchObject({ exit: 0, stderr: '' });
  expect(await unwind(['explore', file])).toMatchObject({ exit: 1, stdout: expect.stringMatching(/a\.yaml:3.*hold/s) });
});
