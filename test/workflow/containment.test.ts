import { AsyncLocalStorage } from 'node:async_hooks';
import { generateKeyPairSync, randomBytes, randomFillSync, randomInt, randomUUID } from 'node:crypto';
import { cpSync, symlinkSync } from 'node:fs';
import { stat } from 'node:fs/promises';
import { join } from 'node:path';
import { workflow } from 'unwind/workflow';
import { describe, expect, test } from 'vitest';
import { startNode } from '../support/command.ts';
import { setUp } from '../support/engine.ts';
import { PROJECT, scratchFolder } from '../support/folder.ts';
import { go, playCode, startCode } from './support.ts';

const HERE = expect.stringMatching(/containment\.test\.ts:\d+:\d+$/);

const draw = () => [
  Date(),
  Date.now(),
  new (class extends Date {})().getTime(),
  performance.now(),
  String(process.hrtime.bigint()),
  Math.random(),
  randomUUID(),
  randomInt(2 ** 40),
  randomInt(-5, 2 ** 40),
  randomBytes(33).toString('hex'),
  randomFillSync(Buffer.alloc(12), 2, 8).toString('hex'),
];

/** Hands out bytes as nanoid 3 to 5 do, which an error from the first fill would leave with no offset. */
function pooled() {
  let pool, used;
  return () => {
    if (!pool || pool.length < 16) used = (crypto.getRandomValues((pool = Buffer.alloc(256))), 0);
    else if (used + 16 > pool.length) used = (crypto.getRandomValues(pool), 0);
    return pool.toString('hex', used, (used += 16));
  };
}

/** As nanoid 6 does, whose pool is text. */
function pooledAsText() {
  let pool = '';
  return () => {
    pool ||= crypto.getRandomValues(Buffer.alloc(256)).toString('hex');
    return [pool.slice(0, 32), (pool = pool.slice(32))][0];
  };
}

describe('times and random values', () => {
  test('are the same on replay where a framework has wrapped their functions first, as Next.js does', async () => {
    const { root } = scratchFolder({
      'main.mjs': `
        for (const [object, name] of [[crypto, 'randomUUID'], [crypto, 'getRandomValues'], [performance, 'now']])
          object[name] = object[name].bind(object);
        const { openEngine } = await import('unwind');
        const { workflow } = await import('unwind/workflow');
        const main = workflow(async (run) => {
          const drawn = [crypto.randomUUID(), crypto.getRandomValues(new Uint8Array(8)).join(), performance.now()];
          run.onQuery('drawn', () => drawn);
          return drawn;
        });
        const open = () => openEngine({ db: 'runs.db', workflows: [{ main }] });
        const first = await open();
        const live = await (await first.start(main, null, { id: 'a' })).result();
        await first.close();
        const second = await open();
        console.log(JSON.stringify([live, await second.run('a').query('drawn')]));
        await second.close();`,
    });
    const [live, replayed] = JSON.parse((await startNode(['main.mjs'], { cwd: root }).result).stdout);
    expect(replayed).toEqual(live);
  });

  test('are the same on replay in every kind of callback, while runs and the application take turns', async () => {
    const outside = [];
    const main = workflow(async (run) => {
      const seen = [draw()];
      run.onQuery('seen', () => [seen, draw()]);
      queueMicrotask(() => seen.push(draw()));
      await run.steps.a({}, { undo: { step: 'a', with: () => seen.push(draw()) } });
      await run.receive('go', { where: () => seen.push(draw()) });
      await run.scope(async (run) => run.until(() => seen.push(draw())));
      await run.steps.note(seen);
    });
    async function a() {
      for (let turn = 0; turn < 20; turn++, await null) outside.push(randomUUID());
    }
    const world = await setUp({ workflows: { main }, replies: { a: [a], note: [] } });
    const runs = await Promise.all(Array.from({ length: 5 }, () => world.start()));
    await Promise.all(runs.map((run) => run.send({ type: 'go' }).then(() => run.result())));
    const answers = await Promise.all(runs.map((run) => run.query('seen')));
    const sent = world.callsOf('note').map(({ input }) => input);
    expect(answers.map(([seen]) => seen)).toEqual(expect.arrayContaining(sent));
    expect(await runs[0].query('seen')).toEqual(answers[0]);
    const uuids = [...sent.flat().map((drawn) => drawn[6]), ...outside];
    expect(new Set(uuids).size).toBe(5 * (5 + 20));
    expect(sent[0][0].at(-1)).toMatch(/^0000.{16}0000$/);
  });

  test("follow the run's clock in workflow code, and the machine's in its steps", async () => {
    const body = async (run) => (await run.sleep('30d'), [Date.now() - run.now(), Date.now() - (await run.steps.a())]);
    const { output } = await playCode(body, { a: [() => Date.now()] });
    expect([output[0], Math.round(output[1] / 86_400_000)]).toEqual([0, 30]);
    expect([new Date().constructor, Date.name, new Date(5).getTime()]).toEqual([Date, 'Date', 5]);
  });

  test("leave the run's own draws as they were", async () => {
    const world = await startCode(async (run) => [
      run.uuid(),
      run.random(),
      await run.steps.a(run.uuid()),
      await go(run),
    ]);
    await world.called('a');
    await world.deploy(async (run) => {
      const uuid = (draw(), run.uuid(), run.random(), run.uuid());
      return run.steps.a(uuid).then(() => go(run).then(() => uuid));
    });
    await world.send('go');
    expect((await world.end()).output).toBe(world.callsOf('a')[0].input);
  });

  test.each([
    ['many bytes', () => randomBytes(65)],
    ['a callback', () => randomBytes(8, () => {})],
    ['a key', () => generateKeyPairSync('ed25519')],
  ])('that cannot be replayed block the run at their line: %s', async (_, use) => {
    const { bug, order } = await playCode(async (run) => (use(), run.steps.a()));
    expect(bug.error).toMatchObject({ detail: expect.stringContaining('the same on replay'), instance: HERE });
    expect(order()).toEqual([]);
  });

  test.each([
    ['a run filled', pooled, false],
    ['the application filled', pooled, true],
    ['is text', pooledAsText, false],
  ])('block every run that draws from a pool that %s', async (_, library, isUsedBefore) => {
    const nextId = library();
    const ids = isUsedBefore ? [nextId()] : [];
    for (let runs = 0; runs < 2; runs++)
      expect((await playCode(async (run) => run.steps.a(nextId()))).bug.error.detail).toMatch(/pool/);
    ids.push(nextId(), nextId());
    expect([...new Set(ids)].join()).toMatch(new RegExp(`^(\\w{32},?){${ids.length}}$`));
  });

  test('are the same on replay through a library that kept its function before any engine was opened', async () => {
    const app = `import { openEngine } from 'unwind';
import { workflow } from 'unwind/workflow';
import { randomUUID } from 'node:crypto';
const kept = randomUUID;
const main = workflow((run) => { const id = kept(); run.onQuery('id', () => id); return id; });
const engine = await openEngine({ db: ':memory:', workflows: [{ main }] });
const run = await engine.start('main');
console.log(String((await run.result()) === (await run.query('id'))));
await engine.close();`;
    const { root } = scratchFolder({ 'app.mjs': app });
    expect(await startNode(['app.mjs'], { cwd: root }).result).toMatchObject({ stdout: 'true\n' });
  });

  test('block a run whose replay asks for a pool where it first drew a few bytes', async () => {
    let size = 16;
    const world = await startCode(async (run) => [await run.steps.a(randomBytes(size).length), await go(run)]);
    await world.called('a');
    size *= 16;
    await world.reopen();
    await world.send('go');
    expect((await world.end()).bug.error.detail).toMatch(/pool/);
  });

  test('from a pool do not block a run that was already past them', async () => {
    const nextId = pooled();
    const world = await startCode(async (run) => [await run.steps.a(), await go(run)]);
    await world.called('a');
    await world.deploy(async (run) => [nextId(), await run.steps.a(), await go(run), nextId()]);
    await world.send('go');
    expect((await world.end()).status).toBe('completed');
  });
});

describe('errors that nothing awaits', () => {
  const fail = () => {
    throw new RangeError('stray');
  };
  const rejecting = async () => (await null, fail());

  test.each([
    ['an async function', () => void rejecting()],
    ['a then', () => void Promise.resolve().then(fail)],
    ['a later turn', (run) => void run.sleep('1ms').then(fail)],
    ['a microtask', () => queueMicrotask(fail)],
    ['a tick', () => process.nextTick(fail)],
    ['a timer', () => setTimeout(fail)],
    ['an async timer', () => setImmediate(() => void rejecting())],
    ['a promise that a timer rejects', () => void new Promise((resolve) => setTimeout(resolve)).then(fail)],
  ])('block their run: %s', async (_, start) => {
    const world = await startCode(async (run) => (start(run), go(run)));
    expect((await world.end()).bug.error).toMatchObject({ title: 'RangeError', detail: 'stray', instance: HERE });
  });

  test('do not end the process after real I/O or in a query', async () => {
    const reached = [];
    const world = await startCode(async (run) => {
      run.onQuery('stray', () => void rejecting());
      await stat('.');
      void rejecting();
      reached.push('the end');
    });
    expect((await world.end()).bug.error.detail).toMatch(/awaits something/);
    expect(await world.run().query('stray')).toBe(null);
    await expect.poll(() => reached).toHaveLength(2);
  });

  test('are not those that are handled before the workflow next waits', async () => {
    const { output } = await playCode(async () => {
      const early = [rejecting(), Promise.reject(new Error('one')), rejecting()];
      for (let turn = 0; turn < 5; turn++) await null;
      const all = await Promise.allSettled(early.slice(0, 2));
      return [all.length, await (async () => early[2])().catch(() => 'caught')];
    });
    expect(output).toEqual([2, 'caught']);
  });

  const APP = `import { openEngine } from 'unwind';
import { openEngine as openOther } from './copy/dist/index.js';
import { workflow } from 'unwind/workflow';
if (process.argv[2]) process.on('unhandledRejection', (reason) => console.log('heard', reason.message));
const main = workflow(async (run) => { void Promise.reject(new Error('of the run')); await run.sleep('1h'); });
for (const open of [openEngine, openOther]) {
  const engine = await open({ db: ':memory:', workflows: [{ main }], log() {} });
  if ((await (await engine.start('main')).carryOn()) !== 'blocked') process.exit(7);
  await engine.close();
}
Promise.reject(new Error('of the application'));
setImmediate(() => console.log('alive'));`;

  test("leave the application's policy as it is, with two copies of the package", async () => {
    const { root, path } = scratchFolder({ 'app.mjs': APP, 'copy/package.json': '{ "type": "module" }' });
    cpSync(join(PROJECT, 'dist'), path('copy/dist'), { recursive: true });
    symlinkSync(join(PROJECT, 'node_modules'), path('copy/node_modules'));
    const cases = [
      ['throw', '', 1, ''],
      ['strict', '', 1, ''],
      ['warn', '', 0, 'alive\n'],
      ['warn-with-error-code', '', 1, 'alive\n'],
      ['throw', 'listens', 0, 'heard of the application\nalive\n'],
    ];
    for (const [mode, listens, exit, stdout] of cases) {
      const result = await startNode([`--unhandled-rejections=${mode}`, 'app.mjs', listens], { cwd: root }).result;
      expect(result).toMatchObject({ exit, stdout, stderr: expect.not.stringContaining('of the run') });
      expect(result.stdout + result.stderr).toContain('of the application');
    }
  });
});

describe('async context', () => {
  test("workflow code and its handlers see no request's", async () => {
    const tenant = new AsyncLocalStorage();
    const look = () => tenant.getStore() ?? 'none';
    const answers = await tenant.run('acme', async () => {
      const world = await startCode(async (run) => {
        run.onQuery('look', look);
        run.onUpdate('look', look);
        return [look(), await go(run).then(look)];
      });
      const asked = [await world.run().query('look'), await world.run().update('look')];
      await world.send('go');
      return [...asked, ...(await world.run().result())];
    });
    expect(answers).toEqual(['none', 'none', 'none', 'none']);
  });

  test('a step sees none where the package was first imported in a request', async () => {
    const app = `import { AsyncLocalStorage } from 'node:async_hooks';
import { createRequire } from 'node:module';
const tenant = new AsyncLocalStorage();
await tenant.run(7, async () => {
  const { openEngine } = createRequire(import.meta.url)('unwind');
  const { workflow } = await import('unwind/workflow');
  const steps = { look: () => String(tenant.getStore()) };
  const engine = await openEngine({ db: ':memory:', workflows: [{ main: workflow((run) => run.steps.look()) }], steps });
  console.log(await (await engine.start('main')).result(), String(tenant.getStore()));
  await engine.close();
});`;
    const { root } = scratchFolder({ 'app.mjs': app });
    expect(await startNode(['app.mjs'], { cwd: root }).result).toMatchObject({ stdout: 'undefined 7\n' });
  });
});
