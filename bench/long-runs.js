// What it costs to run and to resume a loop of many steps with undos, and to run a wide fork.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { openEngine } from 'unwind';
import { workflow } from 'unwind/workflow';
import { scratch, time, workflowFile } from './support.js';

const path = scratch();
const work = { work: { call: 'work', undo: [{ back: { call: 'work' } }] } };
const loop = (options) => ({ loop: { for: { in: '${ [range(.steps)] }', ...options }, do: [work] } });
const end = [{ last: { call: 'last' } }, { wait: { listen: { to: { one: { with: { type: 'go' } } } } } }];

function inFile(name, first) {
  writeFileSync(path(`${name}.json`), workflowFile(name, { do: [first, ...end] }));
  return path(`${name}.json`);
}

const inCode = (first) => ({
  long: workflow(async (run, { steps }) => {
    await first(steps, () => run.steps.work({}, { undo: 'work' }));
    await run.steps.last();
    await run.receive('go');
  }),
});

let databases = 0;

async function measure(shape, source, size) {
  let calls = 0;
  let last;
  const reachedLast = new Promise((resolve) => (last = () => resolve()));
  const options = { db: path(`${databases++}.db`), workflows: [source], steps: { work: () => ++calls, last } };
  let engine = await openEngine(options);
  const run = await time(async () => {
    await engine.start(engine.workflows[0], { steps: size }, { id: 'long' });
    await reachedLast;
  });
  await engine.close();
  const resume = await time(async () => {
    engine = await openEngine(options);
    await engine.run('long').send({ type: 'go' });
    await engine.run('long').result();
  });
  await engine.close();
  assert.equal(calls, size);
  return { shape, steps: size, 'run, ms': run, 'resume, ms': resume };
}

const inTurn = inCode(async (steps, step) => {
  for (let pass = 0; pass < steps; pass++) await step();
});
const atOnce = inCode((steps, step) => Promise.all(Array.from({ length: steps }, step)));
const branches = Array.from({ length: 10_000 }, (_, index) => ({ [`b${index}`]: { call: 'work' } }));

console.table([
  await measure('loop in a file', inFile('loop', loop()), 10_000),
  await measure('loop in a file', inFile('loop', loop()), 100_000),
  await measure('loop in TypeScript', inTurn, 10_000),
  await measure('loop in TypeScript', inTurn, 100_000),
  await measure('fork', inFile('fork', { fork: { fork: { branches } } }), 10_000),
  await measure('Promise.all', atOnce, 10_000),
  await measure('for.concurrency: 100', inFile('parallel', loop({ concurrency: 100 })), 10_000),
]);
