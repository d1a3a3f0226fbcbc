// Runs a bare journal and Unwind on one workload. It exits 0 if both languages reach a share of the journal's
// throughput (0.25 on SQLite, 0.15 on PostgreSQL), at no more than twice its median latency. If another engine takes
// turns too, both must also reach ten times its throughput.
// Usage: node compare.js [--postgres] [--dbos] [--restate <a Node of version 22 or later>]
import { parseArgs } from 'node:util';
import { stayOffline } from '../peers/offline.js';
import { sideBySide } from '../side-by-side.js';

const { postgres, dbos, restate } = parseArgs({
  options: { postgres: { type: 'boolean' }, dbos: { type: 'boolean' }, restate: { type: 'string' } },
}).values;
// Restate would otherwise do this for itself, and lose the channel by which it is given its turns.
if (restate) stayOffline();

const leastShare = postgres ? 0.15 : 0.25;
const unwind = (...flags) => ({ script: 'unwind.js', flags: postgres ? [...flags, '--postgres'] : flags });
const ours = [unwind(), unwind('--typescript'), ...(postgres ? [] : [unwind('--encrypted')])];
const results = await sideBySide(
  import.meta.url,
  [
    { script: postgres ? 'floor-postgres.js' : 'floor.js' },
    ...ours,
    ...(dbos ? [{ script: '../peers/dbos.js' }] : []),
    ...(restate ? [{ script: '../peers/restate.js', node: restate }] : []),
  ],
  { BENCH_SECONDS: 1, BENCH_TURNS: 15 },
);
const [, file, typescript] = results;
const otherEngines = results.slice(1 + ours.length);
const times = (result, other) => result.sagasPerSecond / other.sagasPerSecond;

console.table(
  results.map((result) => ({
    peer: result.peer,
    'sagas/s': result.sagasPerSecond,
    'of the journal': result.share.toFixed(2),
    'by turn': result.spread,
    ...Object.fromEntries(otherEngines.map((other) => [`times ${other.peer}`, times(result, other).toFixed(1)])),
    'median ms': result.p50Ms,
    'times the journal': result.latencyRatio.toFixed(2),
    'other cores busy': result.otherCores,
  })),
);
const isFastEnough = (result) =>
  result.share >= leastShare && result.latencyRatio <= 2 && otherEngines.every((other) => times(result, other) >= 10);
process.exitCode = [file, typescript].every(isFastEnough) ? 0 : 1;
