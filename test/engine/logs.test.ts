import { Console } from 'node:console';
import { randomBytes } from 'node:crypto';
import { Writable } from 'node:stream';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { aesGcmCodec, defineStep, openEngine } from '../../src/index.ts';
import { openTestEngine } from '../../src/testing/index.ts';
import { workflow } from '../../src/workflow/index.ts';
import { setUp } from '../support/engine.ts';

const KEY = 'sk_live_9f8e7d6c5b4a';
const workflows = {
  pay: workflow(async (run) => {
    await run.steps.charge();
    run.log.info('paid', { cents: 5 });
  }),
};
const charge = defineStep({ retry: { delay: '1ms' } }, async (_, { log, secret, attempt }) => {
  const key = await secret('stripe');
  log.info(`100%s of ann with ${key}`, { key, cents: 5 });
  if (attempt === 1) throw new Error(`ann was refused ${key}`);
  log.warn('no receipt', { error: new RangeError(`ann has no ${key}`) });
});

async function play(options) {
  const world = await setUp({ workflows, steps: { charge }, secrets: () => KEY, ...options });
  await (await world.start({}, { id: 'a' })).result();
  await world.engine.close();
  return world.lines;
}

function written() {
  const chunks = [];
  return { chunks, stream: new Writable({ write: (chunk, _, done) => done(void chunks.push(String(chunk))) }) };
}

const FIELDS = { workflow: 'pay', run: 'a', task: expect.any(String), step: 'charge', attempt: 1 };
const DATA = { key: '[secret]', cents: 5 };
const MESSAGE = '100%s of ann with [secret]';
const stackOf = (start) => expect.stringMatching(new RegExp(`^${start} \\[secret\\]\\n +at .*logs\\.test\\.ts`));

test('pino gets fields and stacks, from steps and workflows too, with secrets masked', async () => {
  const { chunks, stream } = written();
  await play({ log: pino({ base: null, timestamp: false }, stream) });
  expect(chunks.map((line) => JSON.parse(line))).toEqual(
    expect.arrayContaining([
      { level: 30, ...FIELDS, msg: MESSAGE, data: DATA },
      {
        level: 40,
        ...FIELDS,
        msg: expect.stringMatching(/^attempt 1 failed/),
        stack: stackOf('Error: ann was refused'),
      },
      {
        level: 40,
        ...FIELDS,
        attempt: 2,
        msg: 'no receipt',
        data: { error: { name: 'RangeError', message: 'ann has no [secret]' } },
        stack: stackOf('RangeError: ann has no'),
      },
      { level: 30, ...FIELDS, attempt: 2, msg: 'succeeded' },
      { level: 30, workflow: 'pay', run: 'a', msg: 'paid', data: { cents: 5 } },
    ]),
  );
  expect(chunks.join()).not.toContain(KEY);
});

test("winston's shape, a console and any other logger each get the fields where they take them", async () => {
  const calls = [];
  const write = (...given) => calls.push(given);
  const methods = { debug: write, info: write, warn: write, error: write };
  await play({ log: { ...methods, transports: [] } });
  expect(calls).toContainEqual([{ ...FIELDS, data: DATA, message: MESSAGE }]);
  await play({ log: methods });
  expect(calls).toContainEqual([MESSAGE, { ...FIELDS, data: DATA }]);
  const { chunks, stream } = written();
  await play({ log: new Console(stream) });
  expect(chunks.find((line) => line.startsWith(MESSAGE))).toContain("step: 'charge'");
  await expect(openEngine({ db: ':memory:', log: { info: write } })).rejects.toThrow('a logger with the methods');
});

test('a function gets the data in the message too', async () => {
  expect(await play()).toContainEqual(expect.objectContaining({ message: 'paid {"cents":5}', data: { cents: 5 } }));
});

test('with a codec, a line keeps its fields and the places of its stack, and nothing of the user', async () => {
  const lines = await play({ codec: aesGcmCodec(`k1:${randomBytes(32).toString('base64')}`) });
  expect(lines).toContainEqual(expect.objectContaining({ ...FIELDS, message: '(encoded)' }));
  expect(lines.filter(({ stack }) => /^ +at \S+logs\.test\.ts:\d+/.test(stack))).toHaveLength(2);
  expect(JSON.stringify(lines)).not.toMatch(/\bann\b|cents|receipt/);
});

test('in the test kit too, and data that cannot be logged does not fail the step', async () => {
  const circle = {};
  circle.circle = circle;
  const lines = [];
  const steps = { charge: (_, step) => ({ ...step }).log.error('odd', circle) };
  const engine = await openTestEngine({ workflows: [workflows], steps, log: (line) => lines.push(line) });
  await (await engine.start('pay', {}, { id: 'a' })).result();
  await engine.close();
  expect(lines).toContainEqual(expect.objectContaining({ ...FIELDS, level: 'error', data: expect.any(String) }));
});
