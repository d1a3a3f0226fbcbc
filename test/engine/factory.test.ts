import { expect, onTestFinished, test } from 'vitest';
import { defineStep, defineSteps, openEngine } from '../../src/index.ts';
import { explore, openTestEngine } from '../../src/testing/index.ts';
import { workflow } from '../../src/workflow/index.ts';
import { openProject, workflowFile } from '../cli/support.ts';

const workflows = [{ pay: workflow((run) => run.steps.charge(5)) }];

function factory(more = () => {}) {
  const events = [];
  const steps = defineSteps(async ({ onClose }) => {
    events.push('open');
    onClose(() => events.push('close pool'));
    onClose(async () => events.push('close client'));
    await more(onClose);
    return { charge: defineStep({ timeout: { attempt: '30s' } }, (amount) => (events.push('charge'), { amount })) };
  });
  return { steps, events };
}
const CLOSED = ['close client', 'close pool'];

test.for([
  ['an engine', (options) => openEngine({ db: ':memory:', ...options })],
  ['a test engine', openTestEngine],
])('%s makes the steps once, and closes what they opened when it closes', async ([, open]) => {
  const { steps, events } = factory();
  const engine = await open({ workflows, steps: { default: steps, helper() {} } });
  onTestFinished(() => engine.close());
  expect(await (await engine.start('pay')).result()).toEqual({ amount: 5 });
  expect(events).toEqual(['open', 'charge']);
  await Promise.all([engine.close(), engine.close()]);
  expect(events).toEqual(['open', 'charge', ...CLOSED]);
});

test('the explorer makes the steps for their policies, and calls none', async () => {
  const { steps, events } = factory();
  await explore(workflows[0], { steps, faults: 0, random: 0 });
  expect(events).toEqual(['open', ...CLOSED]);
});

test('what was opened is closed when the factory or the engine fails', async () => {
  const failing = factory(() => Promise.reject(new Error('no key')));
  await expect(openEngine({ db: ':memory:', steps: failing.steps })).rejects.toThrow('cannot make the steps: no key');
  expect(failing.events).toEqual(['open', ...CLOSED]);

  const { steps, events } = factory();
  await expect(openEngine({ db: ':memory:', steps, workflows: ['absent.yaml'] })).rejects.toThrow('no such file');
  expect(events).toEqual(['open', ...CLOSED]);
});

test('a failure to close is logged, and the rest is still closed', async () => {
  const { steps, events } = factory((onClose) => onClose(() => Promise.reject(new Error('already ended'))));
  const lines = [];
  await (await openEngine({ db: ':memory:', steps, log: (line) => lines.push(line) })).close();
  expect(events).toEqual(['open', ...CLOSED]);
  expect(lines).toMatchObject([{ level: 'warn', message: expect.stringContaining('already ended') }]);
});

test.for([
  [() => ({ charge() {} }), 'wrap it in `defineSteps`'],
  [{ default: () => ({ charge() {} }) }, 'wrap it in `defineSteps`'],
  [{ steps: defineSteps(() => ({})) }, 'add `export default steps`'],
  [defineSteps(() => {}), 'it returned undefined'],
])('a factory that would give no steps is refused: %#', async ([steps, message]) => {
  await expect(openEngine({ db: ':memory:', steps })).rejects.toThrow(message);
});

test('the command takes a factory, and closes it however the command ends', async () => {
  const { unwind, calls } = openProject({
    'pay.yaml': workflowFile('pay', ['charge: { call: charge }']),
    'made.mjs': `
      import { appendFileSync } from 'node:fs';
      import { defineSteps } from 'unwind';
      const note = (line) => appendFileSync('calls', line + '\\n');
      export default defineSteps(async ({ onClose }) => {
        onClose(async () => note('close'));
        return { charge: () => (note('charge'), 7) };
      });`,
  });
  expect(await unwind('run', 'pay.yaml', '--steps', 'made.mjs')).toMatchObject({ exit: 0, stdout: '7\n' });
  expect(await unwind('validate', 'order.yaml', '--steps', 'made.mjs')).toMatchObject({
    exit: 2,
    stderr: expect.stringContaining('refund'),
  });
  expect(calls()).toEqual(['charge', 'close', 'close']);
});
