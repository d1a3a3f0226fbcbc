// Memory with many runs waiting, and what a restart, an event, a timer and a page of runs cost beside them.
// Usage: node waiting-runs.js [--postgres] [COUNT...]. Each count is filled by one process and measured by the next.
// On PostgreSQL it also counts the queries of a process that has nothing to do.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { statSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs, promisify } from 'node:util';
import { openEngine } from 'unwind';
import { medianTime, scratch, workflowFile } from './support.js';

const {
  values: { postgres },
  positionals,
} = parseArgs({ options: { postgres: { type: 'boolean' } }, allowPositionals: true });

const IN_FLIGHT = 500;
const SAMPLES = 201;
const IDLE_SECONDS = 10;
const peakMb = () => Math.round(process.resourceUsage().maxRSS / 1024);

async function fill(engine, count) {
  let started = 0;
  const startMore = async () => {
    while (started < count) await engine.start('review', { order: started }, { id: `review-${started++}` });
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, startMore));
  return { 'filling, MB': peakMb() };
}

async function idleQueriesPerSecond() {
  const { prototype } = (await import('pg')).default.Client;
  const { query } = prototype;
  let queries = 0;
  await sleep(1000);
  prototype.query = function (...args) {
    queries++;
    return query.apply(this, args);
  };
  await sleep(IDLE_SECONDS * 1000);
  return queries / IDLE_SECONDS;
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
    ...(postgres && { 'idle, queries/s': await idleQueriesPerSecond() }),
  };
}

/** A new database, with the ways to measure its size and to end its server. */
async function newDatabase(file) {
  if (!postgres) return { db: file, bytes: () => statSync(file).size };
  const { url, stop } = await (await import('../scripts/postgres.js')).startPostgres();
  async function bytes() {
    const client = new (await import('pg')).default.Client(url);
    await client.connect();
    const size = client.query('SELECT pg_database_size(current_database()) AS bytes');
    return (await size.finally(() => client.end())).rows[0].bytes;
  }
  return { db: url, bytes, stop };
}

async function inOwnProcess(...words) {
  const args = [fileURLToPath(import.meta.url), ...words, ...(postgres ? ['--postgres'] : [])];
  return JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
}

const [mode, folder, db, size] = positionals;
if (mode === 'fill' || mode === 'probe') {
  const engine = await openEngine({ db, workflows: [folder] });
  console.log(JSON.stringify(await { fill, probe }[mode](engine, Number(size))));
  await engine.close();
} else {
  const path = scratch();
  const correlate = { order: { from: '${ .data.order }', expect: '${ $workflow.input.order }' } };
  const review = { listen: { to: { one: { with: { type: 'reviewed' }, correlate } } }, timeout: { after: '30d' } };
  writeFileSync(path('review.json'), workflowFile('review', { do: [{ review }] }));
  writeFileSync(path('pause.json'), workflowFile('pause', { do: [{ pause: { wait: '1ms' } }] }));
  const rows = [];
  for (const count of mode ? positionals : ['10000', '1000000']) {
    const database = await newDatabase(path(`${count}.db`));
    rows.push({
      waiting: count,
      ...(await inOwnProcess('fill', path(''), database.db, count)),
      ...(await inOwnProcess('probe', path(''), database.db, count)),
      'disk, MB': Math.floor((await database.bytes()) / 2 ** 20),
    });
    await database.stop?.();
  }
  console.table(rows);
}
