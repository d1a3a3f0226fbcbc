// Runs the checkout as it is written by hand with Temporal's SDK, and then on Unwind, each against a new server. It
// exits 0 if both languages reach 0.9 of the hand-written throughput.
import { measureApart } from '../support.js';

const measure = (script, ...flags) => measureApart(new URL(script, import.meta.url), flags);

const byHand = measure('../peers/temporal.js');
const languages = [[], ['--typescript']].map((flags) => measure('../checkout/unwind.js', '--temporal', ...flags));
const throughput = ({ sagasPerSecond }) => sagasPerSecond / byHand.sagasPerSecond;

console.table(
  [byHand, ...languages].map((result) => ({
    peer: result.peer,
    'sagas/s': result.sagasPerSecond,
    'of hand-written': throughput(result).toFixed(2),
    'median ms': result.p50Ms,
    'CPU ms a saga': result.cpuMsPerSaga,
    'other cores busy': Math.max(...result.otherCores),
  })),
);
process.exitCode = languages.every((result) => throughput(result) >= 0.9) ? 0 : 1;
