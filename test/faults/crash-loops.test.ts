import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { startNode, unwind } from '../support/command.ts';
import { scratchFolder } from '../support/folder.ts';

// A hang ends with a supervisor's kill. Here the code that hangs kills itself, which leaves the same traces sooner.

const HELPER = `export const die = () => { process.kill(process.pid, 'SIGKILL'); for (;;); };`;
const APP = `import { appendFileSync } from 'node:fs';
import { openEngine } from 'unwind';
const charge = (input) => appendFileSync('ledger', input.name + ';');
const refund = () => appendFileSync('ledger', 'refund;');
const engine = await openEngine({ workflows: ['order.mjs'], steps: { charge, refund } });
const inputs = { bad: { name: 'bad', bad: true }, good: { name: 'good' } };
const runs = await Promise.all(
  Object.entries(inputs).map(([id, input]) => engine.start('order', input, process.env.NEW_IDS ? {} : { id })),
);
console.log(JSON.stringify(await Promise.all(runs.map((run) => run.carryOn()))));
await engine.close();`;

const order = (body) => `import { workflow } from 'unwind/workflow';
import { die } from './helper.mjs';
export const order = workflow(async (run, input) => { ${body} });`;

function application(body, env = {}) {
  const folder = scratchFolder({ 'app.mjs': APP, 'helper.mjs': HELPER, 'order.mjs': order(body) });
  const options = { cwd: folder.root, env };
  return {
    ...folder,
    cli: (...args) => unwind(args, options),
    /** Starts it again after each death. */
    async restart() {
      for (let deaths = 0; deaths <= 5; deaths++) {
        const { signal, stdout, stderr } = await startNode(['app.mjs'], options).result;
        if (!signal) return { deaths, statuses: stdout ? JSON.parse(stdout) : stderr };
      }
      return 'it never lived';
    },
  };
}

const CONTAINED = { deaths: 4, statuses: ['blocked', 'completed'] };

test('code that kills the process after a step blocks its own run, until a helper is corrected', async () => {
  const app = application('await run.steps.charge(input); if (input.bad) { await null; die(); }');
  expect(await app.restart()).toEqual(CONTAINED);
  const view = JSON.parse((await app.cli('show', 'bad', '--json')).stdout);
  expect(view).toMatchObject({ error: { type: 'urn:unwind:error:crash-loop' }, incidents: [] });
  const ledger = readFileSync(app.path('ledger'), 'utf8');
  expect(ledger.match(/bad/g)).toHaveLength(2);

  expect(await app.restart()).toEqual({ ...CONTAINED, deaths: 0 });
  expect((await app.cli('replay', 'order.mjs')).stdout).toContain('hung or died 3 times');
  expect(readFileSync(app.path('ledger'), 'utf8')).toBe(ledger);

  app.write('helper.mjs', 'export const die = () => {};');
  expect(await app.restart()).toEqual({ deaths: 0, statuses: ['completed', 'completed'] });
});

test('a forced cancel undoes such a run without running its code', async () => {
  const app = application("await run.steps.charge(input, { undo: 'refund' }); if (input.bad) die();");
  expect(await app.restart()).toEqual(CONTAINED);
  expect(await app.cli('cancel', 'bad', '--force', '--workflows', 'order.mjs')).toMatchObject({ exit: 0 });
  expect(await app.restart()).toEqual({ deaths: 0, statuses: ['cancelled', 'completed'] });
  expect(readFileSync(app.path('ledger'), 'utf8').match(/refund/g)).toHaveLength(1);
});

test('a forced cancel ends a run whose code kills the process, and does not run that code', async () => {
  // The second step starts only once the computed undo is on disk. A short timer could ring before that.
  const app =
    application(`await run.steps.charge(input, { undo: { step: 'charge', with: () => ({ name: 'refund' }) } });
    await run.steps.charge({ name: 'fee' }, { undo: false });
    await run.sleep(1);
    if (input.bad) die();`);
  expect(await app.restart()).toMatchObject({ statuses: ['blocked', 'completed'] });
  expect((await app.cli('cancel', 'bad', '--force')).exit).toBe(0);
  expect(await app.restart()).toEqual({ deaths: 0, statuses: ['cancelled', 'completed'] });
  expect(readFileSync(app.path('ledger'), 'utf8').match(/refund/g)).toHaveLength(1);
});

test('a first reaction that kills the process is blocked, though the run had no row and gets a new id', async () => {
  const app = application('if (input.bad) die(); await run.steps.charge(input);', { NEW_IDS: '1' });
  expect(await app.restart()).toEqual(CONTAINED);
});

test("a replay that kills the process is blocked, and an operator's retry runs the same code again", async () => {
  const env = { BROKEN: '' };
  const app = application(
    "if (input.bad && process.env.BROKEN) die(); await run.steps.charge(input); if (input.bad && !process.env.MENDED) throw new Error('stop');",
    env,
  );
  expect(await app.restart()).toEqual({ ...CONTAINED, deaths: 0 });
  env.BROKEN = '1';
  expect(await app.restart()).toEqual(CONTAINED);

  Object.assign(env, { BROKEN: '', MENDED: '1' });
  expect(await app.restart()).toEqual({ ...CONTAINED, deaths: 0 });
  expect((await app.cli('retry', 'bad')).exit).toBe(0);
  expect(await app.restart()).toEqual({ deaths: 0, statuses: ['completed', 'completed'] });
});

test('kills that land in the code of a run which then gets on do not add up', async () => {
  const app = application(`for (const name of ['a', 'b', 'c', 'd', 'e']) {
    await run.steps.charge({ name });
    const { existsSync, writeFileSync } = process.getBuiltinModule('node:fs');
    if (input.bad && !existsSync(name)) (writeFileSync(name, ''), die());
  }`);
  expect(await app.restart()).toEqual({ deaths: 5, statuses: ['completed', 'completed'] });
  expect((await app.cli('replay', 'order.mjs', '--finished')).exit).toBe(0);
});
