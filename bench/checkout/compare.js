// Runs the bare SQLite journal and Unwind on one workload. It exits 0 if both languages reach a quarter of the
// journal's throughput, at no more than twice its median latency. With `--restate <a Node of version 22 or later>`, the
// fastest peer takes turns too, and both must reach ten times its throughput.
import { parseArgs } from 'node:util';
import { stayOffline } from '../peers/offline.js';
import { sideBySide } from '../side-by-side.js';

const { restate } = parseArgs({ options: { restate: { type: 'string' } } }).values;
// Restate would otherwise do this for itself, and lose the channel by which it is given its turns.
if (restate) stayOffline();

const results = await sideBySide(
  import.meta.url,
  [
    { script: 'floor.js' },
    { script: 'unwind.js' },
    { script: 'unwind.js', flags: ['--typescript'] },
    { script: 'unwind.js', flags: ['--encrypted'] },
    ...(restate ? [{ script: '../peers/restate.js', node: restate }] : []),
  ],
  { BENCH_SECONDS: 1, BENCH_TURNS: 15 },
);
const [, file, typescript, , peer] = results;
const timesThePeer = (result) => result.sagasPerSecond / peer.sagasPerSecond;

console.table(
  results.map((result) => ({
    peer: result.peer,
    'sagas/s': result.sagasPerSecond,
    'of the journal': result.share.toFixed(2),
    'by turn': result.spread,
    ...(peer && { 'times Restate': timesThePeer(result).toFixed(1) }),
    'median ms': result.p50Ms,
    'times the journal': result.latencyRatio.toFixed(2),
    'other cores busy': result.otherCores,
  })),
);
const isFastEnough = (result) =>
  result.share >= 1 / 4 && result.latencyRatio <= 2 && (!peer || timesThePeer(result) >= 10);
process.exitCode = [file, typescript].every(isFastEnough) ? 0 : 1;
