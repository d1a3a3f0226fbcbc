import { workflow } from 'unwind/workflow';
import { expect, onTestFinished, test, vi } from 'vitest';
import { jsonInPieces } from '../../../src/core/json-pieces.ts';
import { stringifyJson } from '../../../src/core/json-text.ts';
import { RunViewer } from '../../../src/hosts/journal/view.ts';
import { Records } from '../../../src/hosts/embedded/storage/records.ts';
import { setUp } from '../../support/engine.ts';
import { shown } from '../contract/shared.ts';

const PAGES = 12;
const page = 'x'.repeat(400_000);

async function largeRun() {
  const test = workflow(async (run) => {
    for (let number = 0; number < PAGES; number++) await run.steps.fetch(number);
    await run.receive('go');
  });
  const world = await setUp({ workflows: { test }, replies: { fetch: [page] } });
  const run = await world.start();
  await world.called('fetch', PAGES);
  await shown(run, { status: 'waiting' });
  return { ...world, run };
}

function resultsOf(prototype, method) {
  const spy = vi.spyOn(prototype, method);
  onTestFinished(() => spy.mockRestore());
  return () => Promise.all(spy.mock.results.map(({ value }) => value));
}

const mostRows = (parts) => Math.max(...parts.map(({ rows }) => new Set(rows).size));

test('a large run is shown from a few rows at a time, in as much detail as is asked for', async () => {
  const { run } = await largeRun();
  const parts = resultsOf(Records.prototype, 'history');
  const full = await run.show();
  expect(mostRows(await parts())).toBeLessThanOrEqual(4);
  expect(full.attempts.map(({ output }) => output === page)).toEqual(Array(PAGES).fill(true));
  expect(full).toStrictEqual(JSON.parse(JSON.stringify(full)));
  expect(await run.show({ detail: 'timeline' })).toEqual({ ...full, tasks: [], invocations: [], attempts: [] });
  expect(await run.show({ detail: 'state' })).toEqual({
    ...full,
    tasks: [],
    invocations: [],
    attempts: [],
    timeline: [],
  });
  await expect(run.show({ detail: 'all' })).rejects.toThrow('`detail` is one of full, timeline, state, and not "all"');
});

test('commands and pruning keep none of the past of a large run', async () => {
  const { run, engine } = await largeRun();
  const views = resultsOf(RunViewer.prototype, 'finish');
  await expect(run.retry()).rejects.toThrow('nothing to retry');
  await expect(run.resolve()).rejects.toThrow('nothing to resolve');
  await expect(run.redrive()).rejects.toThrow('only a faulted run');
  await run.suspend();
  await run.cancel();
  expect((await views()).map(({ attempts, timeline }) => attempts.length + timeline.length)).toEqual([0, 0, 0, 0, 0]);

  await run.carryOn();
  const parts = resultsOf(Records.prototype, 'history');
  expect(await engine.prune({ olderThan: 0 })).toBe(1);
  expect(mostRows(await parts())).toBeLessThanOrEqual(4);
});

test.each([0, 2])('JSON in pieces is the same text, in short pieces (indent %i)', (indent) => {
  const list = Array.from({ length: 300 }, (_, index) => ({ index, lines: ['a\nb'.repeat(300)] }));
  const value = { id: 2n ** 70n, gone: undefined, none: [], nested: { deep: [1, {}] }, list };
  const pieces = [...jsonInPieces(value, indent)];
  expect(pieces.join('')).toBe(stringifyJson(value, indent));
  expect(Math.max(...pieces.map(({ length }) => length))).toBeLessThan(70_000);
  expect([...jsonInPieces({}, indent)]).toEqual(['{}']);
});
