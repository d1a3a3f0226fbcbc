// Writes the fixtures of the newest formats, format-N for SQLite and postgres-N, from the built package. Each is the
// database as a kill would leave it, and the calls made until then. Run it only while those formats are unreleased.
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import Sqlite from 'better-sqlite3';
import { aesGcmCodec, openEngine } from 'unwind';
import { MIGRATIONS as POSTGRES_MIGRATIONS } from '../../dist/store/postgres/schema.js';
import { MIGRATIONS as SQLITE_MIGRATIONS } from '../../dist/store/sqlite/schema.js';
import { startPostgres } from '../../scripts/postgres.js';
import { findProgram } from '../../scripts/programs.js';
import { KEYS, RUNS, stepsFor } from './format-1/runs.js';
import * as coded from './format-1/workflows.js';

// Stacks would record where the project lies.
Error.stackTraceLimit = 0;
const here = (name) => new URL(name, import.meta.url);
const folder = mkdtempSync(join(tmpdir(), 'unwind-'));
const [db, copy, file] = ['runs.db', 'copy.db', 'order.yaml'].map((name) => join(folder, name));
copyFileSync(here('format-1/order.yaml'), file);

/** Takes each run to its place in mid-flight, and leaves the engines open. Gives the calls. */
async function startRuns(db) {
  const calls = [];
  const steps = stepsFor(calls, { isBeforeKill: true });
  const options = { db, workflows: [file, coded], steps, resume: false, log() {} };
  const [plain, encrypting] = [await openEngine(options), await openEngine({ ...options, codec: aesGcmCodec(KEYS) })];

  for (const { id, workflow, input = {}, at, encrypted } of RUNS) {
    const run = await (encrypted ? encrypting : plain).start(workflow, input, { id });
    const reach = async (status) => {
      while ((await plain.list()).find((one) => one.id === id).status !== status) await sleep(10);
    };
    if (at === 'suspended') await reach('waiting').then(() => run.suspend());
    await reach(at);
    // Until its steps have gone as far as they will.
    for (let seen; seen !== calls.length; await sleep(500)) seen = calls.length;
  }
  return calls;
}

function keep(fixture, name, content, calls) {
  mkdirSync(here(fixture), { recursive: true });
  writeFileSync(here(`${fixture}/${name}.gz`), gzipSync(content));
  writeFileSync(here(`${fixture}/calls.json.gz`), gzipSync(JSON.stringify(calls)));
}

/** Plain statements, without psql's own commands, or the setting that servers before version 17 lack. */
function dump(url) {
  const pgDump = join(dirname(realpathSync(findProgram('postgres'))), 'pg_dump');
  const flags = ['--schema=unwind', '--rows-per-insert=500', '--no-owner', '--no-privileges'];
  const text = execFileSync(pgDump, [...flags, url], { encoding: 'utf8', maxBuffer: Infinity });
  return text.replace(/^(\\(un)?restrict |SET transaction_timeout ).*\n/gm, '');
}

const server = await startPostgres({ settings: { fsync: 'off' } });
const [sqliteCalls, postgresCalls] = await Promise.all([db, server.url].map(startRuns));
new Sqlite(db).prepare('VACUUM INTO ?').run(copy);
keep(`format-${SQLITE_MIGRATIONS.length}`, 'runs.sqlite', readFileSync(copy), sqliteCalls);
keep(`postgres-${POSTGRES_MIGRATIONS.length}`, 'runs.sql', dump(server.url), postgresCalls);
await server.stop();
rmSync(folder, { recursive: true });
process.exit();
