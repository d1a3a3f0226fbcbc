// Runs the bare SQLite journal and then Unwind on one workload. It exits 0 if both languages reach a third of the
// journal's throughput, at no more than twice its median latency.
import { sideBySide } from '../side-by-side.js';

const results = await sideBySide(
  import.meta.url,
  [['floor.js'], ['unwind.js'], ['unwind.js', '--typescript'], ['unwind.js', '--encrypted']],
  { BENCH_SECONDS: 1, BENCH_TURNS: 15 },
);

console.table(
  results.map((result) => ({
    peer: result.peer,
    'sagas/s': result.sagasPerSecond,
    'of the journal': result.share.toFixed(2),
    'by turn': result.spread,
    'median ms': result.p50Ms,
    'times the journal': result.latencyRatio.toFixed(2),
    'other cores busy': result.otherCores,
  })),
);
const [, file, typescript] = results;
process.exitCode = [file, typescript].every(({ share, latencyRatio }) => share >= 1 / 3 && latencyRatio <= 2) ? 0 : 1;
