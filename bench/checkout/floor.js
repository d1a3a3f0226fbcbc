// The floor: a minimal SQLite journal with one transaction per event-loop turn.
// node floor.js  [--sync FULL|NORMAL]
import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { parseArgs } from 'node:util';
import { checkout, dir, makeSteps, measure, percentile, provision, require, round, versionOf } from './harness.js';

const driver = 'better-sqlite3';
const { sync } = parseArgs({ options: { sync: { type: 'string', default: 'FULL' } } }).values;

const Database = require(driver);
const db = new Database(path.join(dir, 'journal.db'));
db.exec(`
  PRAGMA journal_mode = WAL;
  PRAGMA synchronous = ${sync};
  CREATE TABLE instance (id INTEGER PRIMARY KEY, status TEXT NOT NULL, input TEXT NOT NULL, output TEXT);
  CREATE TABLE history (
    instance INTEGER, seq INTEGER, step TEXT NOT NULL, outcome TEXT NOT NULL, PRIMARY KEY (instance, seq)
  ) WITHOUT ROWID;
  CREATE TABLE probe (n INTEGER);
`);
assert.equal(db.prepare('PRAGMA journal_mode').get().journal_mode, 'wal');
assert.equal(db.prepare('PRAGMA synchronous').get().synchronous, { NORMAL: 1, FULL: 2 }[sync]);

function time(action) {
  const samples = Array.from({ length: 1000 }, (_, i) => {
    const start = performance.now();
    action(i);
    return performance.now() - start;
  });
  return { p50: round(percentile(samples, 0.5), 3), p99: round(percentile(samples, 0.99), 3) };
}

const disk = {};
await provision(() => {
  const fd = fs.openSync(path.join(dir, 'probe'), 'w');
  const page = Buffer.alloc(4096, 1);
  const writePage = (i) => {
    fs.writeSync(fd, page, 0, page.length, i * page.length);
    fs.fsyncSync(fd);
  };
  disk.appendFsyncMs = time(writePage);
  disk.overwriteFsyncMs = time(writePage);
  fs.closeSync(fd);
  const insert = db.prepare('INSERT INTO probe VALUES (?)');
  disk.oneRowCommitMs = time((i) => insert.run([i]));
});

let batch = [];
const commit = db.transaction((writes) => {
  for (const { statement, values } of writes) statement.run(values);
});
function flush() {
  const writes = batch;
  batch = [];
  commit(writes);
  for (const { resolve } of writes) resolve();
}
/** Resolves once the write has been committed. */
const write = (statement, ...values) =>
  new Promise((resolve) => {
    if (batch.push({ statement, values, resolve }) === 1) setImmediate(flush);
  });

const begin = db.prepare("INSERT INTO instance (id, status, input) VALUES (?, 'running', ?)");
const record = db.prepare('INSERT INTO history VALUES (?, ?, ?, ?)');
const finish = db.prepare('UPDATE instance SET status = ?, output = ? WHERE id = ?');
const count = (from) => db.prepare(`SELECT count(*) AS n FROM ${from}`).get().n;
const steps = makeSteps();

async function run(order) {
  let seq = 0;
  await write(begin, order, JSON.stringify({ order }));
  try {
    const result = await checkout(async (name) => {
      let value;
      try {
        value = await steps[name](order);
      } catch (error) {
        await write(record, order, seq++, name, JSON.stringify({ error: error.message }));
        throw error;
      }
      await write(record, order, seq++, name, JSON.stringify({ value }));
      return value;
    });
    await write(finish, 'completed', JSON.stringify(result), order);
    return result;
  } catch (error) {
    await write(finish, 'failed', JSON.stringify(error.message), order);
    throw error;
  }
}

await measure({
  peer: `floor-${driver}-${sync}`,
  version: versionOf(driver),
  run,
  stored() {
    const [completed, failed] = ['completed', 'failed'].map((s) => count(`instance WHERE status = '${s}'`));
    assert.equal(count('history'), 3 * completed + 5 * failed);
    return { completed, failed };
  },
  stop: () => db.close(),
  extra: { sqlite: db.prepare('SELECT sqlite_version() AS v').get().v, ...disk },
});
