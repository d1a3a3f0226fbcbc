// Runs the checkout as it is written by hand with Temporal's SDK, and then on Unwind, each against a new server. It
// exits 0 if both languages reach 0.8 of the hand-written throughput.
import { sideBySide } from '../side-by-side.js';

const results = await sideBySide(
  import.meta.url,
  [
    { script: '../peers/temporal.js' },
    { script: '../checkout/unwind.js', flags: ['--temporal'] },
    { script: '../checkout/unwind.js', flags: ['--temporal', '--typescript'] },
  ],
  { BENCH_WARM_UP: 20, BENCH_SECONDS: 5, BENCH_TURNS: 12 },
);

console.table(
  results.map((result) => ({
    peer: result.peer,
    'sagas/s': result.sagasPerSecond,
    'of hand-written': result.share.toFixed(2),
    'by turn': result.spread,
    'median ms': result.p50Ms,
    'CPU ms a saga': result.cpuMsPerSaga,
    'other cores busy': result.otherCores,
  })),
);
process.exitCode = results.every(({ share }) => share >= 0.8) ? 0 : 1;
