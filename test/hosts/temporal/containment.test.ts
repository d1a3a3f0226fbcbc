import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { scratchFolder } from '../../support/folder.ts';
import { shown } from '../contract/shared.ts';
import { useTemporal } from './support.ts';

const server = useTemporal();

const LOOPS = `import { workflow } from 'unwind/workflow';
const count = async (left: number) => ({ left });
export const order = workflow(async (run: any, input: any) => {
  for (let left = 100; left > 0; ) left = (await count(left - input.cents)).left;
  return run.steps.charge({});
});
export const stubborn = workflow(async (run: any) => {
  try {
    for (;;);
  } catch {}
  await run.steps.charge({});
});`;

test('a workflow that loops for ever is blocked with its line, even if it catches that, and others go on', async () => {
  const paths = [scratchFolder().write('loops.ts', LOOPS)];
  const { engine, calls } = await server.setUp({ replies: { charge: ['charged'] }, paths });
  const blockedAt = (line) => ({
    status: 'blocked',
    error: { detail: expect.stringContaining('loops for ever'), instance: expect.stringMatching(line) },
  });
  await shown(await engine.start('order', { cents: 0 }), blockedAt(/loops\.ts:[24]:/));
  await shown(await engine.start('stubborn'), blockedAt(/loops\.ts:9:/));
  expect(await (await engine.start('order', { cents: 50 })).result()).toBe('charged');
  expect(calls).toHaveLength(1);
});

// A worker that is short of CPU can take this long over thousands of signals. This takes as long, and uses no CPU.
const STALLS = `import { workflow } from 'unwind/workflow';
export const slow = workflow(async () => {
  await null;
  return Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5500);
});`;

test("a worker survives a workflow task that passes the SDK's own limit of 5 s", async () => {
  const { engine } = await server.setUp({ paths: [scratchFolder().write('stalls.ts', STALLS)] });
  expect(await (await engine.start('slow')).result()).toBe('timed-out');
});

test('a step that a worker lacks is made by one that has it', async () => {
  const paths = [scratchFolder().write('order.yaml', file('do: [ { ship: { call: ship } } ]'))];
  const { engine, open } = await server.setUp({ replies: { ship: ['shipped'] }, paths });
  await open({ steps: { other() {} } });
  const runs = await Promise.all(Array.from({ length: 6 }, () => engine.start('test')));
  expect(await Promise.all(runs.map((run) => run.result()))).toEqual(Array(6).fill('shipped'));
});
