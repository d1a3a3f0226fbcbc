// Memory with many runs waiting, and what a restart, an event, a timer and a page of runs cost beside them.
// Usage: node waiting-runs.js [COUNT...]. Each count is filled by one process and measured by the next.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { statSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { openEngine } from 'unwind';
import { medianTime, scratch, workflowFile } from './support.js';

const IN_FLIGHT = 500;
const SAMPLES = 201;
const peakMb = () => Math.round(process.resourceUsage().maxRSS / 1024);

async function fill(engine, count) {
  let started = 0;
  const startMore = async () => {
    while (started < count) await engine.start('review', { order: started }, { id: `review-${started++}` });
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, startMore));
  return { 'filling, MB': peakMb() };
}

async function probe(engine, count) {
  const restart = Math.round(performance.now());
  const some = (pass) => Math.floor((pass * count) / SAMPLES);
  const addressed = await medianTime(SAMPLES, async (pass) => {
    const run = engine.run(`review-${some(pass)}`);
    await run.send({ type: 'reviewed', data: { order: some(pass) } });
    await run.result();
  });
  const correlated = await medianTime(SAMPLES, async (pass) => {
    await engine.publish({ type: 'reviewed', data: { order: some(pass) + 1 } });
    await engine.run(`review-${some(pass) + 1}`).result();
  });
  const timer = await medianTime(SAMPLES, async () => (await engine.start('pause')).result());
  const page = await medianTime(SAMPLES, async (pass) => {
    const runs = await engine.list({ status: 'waiting', before: `review-${count - 1 - some(pass >> 1)}` });
    assert.equal(runs.length, 100);
  });
  return {
    'restart, ms': restart,
    'event to a run, ms': addressed,
    'correlated event, ms': correlated,
    '1 ms timer, ms': timer,
    'page, ms': page,
    'after, MB': peakMb(),
  };
}

const [mode, folder, size] = process.argv.slice(2);
if (mode === 'fill' || mode === 'probe') {
  const engine = await openEngine({ db: `${folder}/${size}.db`, workflows: [folder] });
  console.log(JSON.stringify(await { fill, probe }[mode](engine, Number(size))));
  await engine.close();
} else {
  const path = scratch();
  const correlate = { order: { from: '${ .data.order }', expect: '${ $workflow.input.order }' } };
  const review = { listen: { to: { one: { with: { type: 'reviewed' }, correlate } } }, timeout: { after: '30d' } };
  writeFileSync(path('review.json'), workflowFile('review', { do: [{ review }] }));
  writeFileSync(path('pause.json'), workflowFile('pause', { do: [{ pause: { wait: '1ms' } }] }));
  const apart = (...words) => JSON.parse(execFileSync(process.execPath, [fileURLToPath(import.meta.url), ...words]));
  console.table(
    (mode ? process.argv.slice(2) : ['10000', '1000000']).map((count) => ({
      waiting: count,
      ...apart('fill', path(''), count),
      ...apart('probe', path(''), count),
      'disk, MB': statSync(path(`${count}.db`)).size >> 20,
    })),
  );
}
