// What it costs to run and to resume a loop of many steps with undos, and to run a wide fork.
// It exits 0 if ten times the steps cost at most 12 times as much.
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

const loops = [];
for (const [shape, source] of Object.entries({
  'loop in a file': inFile('loop', loop()),
  'loop in TypeScript': inTurn,
}))
  loops.push([await measure(shape, source, 10_000), await measure(shape, source, 100_000)]);

console.table([
  ...loops.flat(),
  await measure('fork', inFile('fork', { fork: { fork: { branches } } }), 10_000),
  await measure('Promise.all', atOnce, 10_000),
  await measure('for.concurrency: 100', inFile('parallel', loop({ concurrency: 100 })), 10_000),
]);
const ratios = loops.flatMap(([short, long]) => ['run, ms', 'resume, ms'].map((cost) => long[cost] / short[cost]));
console.log(`The longer loops cost ${ratios.map((ratio) => ratio.toFixed(1)).join(', ')} times the shorter.`);
process.exitCode = ratios.every((ratio) => ratio <= 12) ? 0 : 1;
