// Runs the bare SQLite journal and then Unwind on one workload. It exits 0 if both languages reach a third of the
// journal's throughput, at no more than twice its median latency.
import { measureApart } from '../support.js';

const measure = (script, ...flags) => measureApart(new URL(script, import.meta.url), flags);

const floor = measure('floor.js');
const languages = [measure('unwind.js'), measure('unwind.js', '--typescript')];
const throughput = ({ sagasPerSecond }) => sagasPerSecond / floor.sagasPerSecond;
const latency = ({ p50Ms }) => p50Ms / floor.p50Ms;

console.table(
  [floor, ...languages, measure('unwind.js', '--encrypted')].map((result) => ({
    peer: result.peer,
    'sagas/s': result.sagasPerSecond,
    'of the journal': throughput(result).toFixed(2),
    'median ms': result.p50Ms,
    'times the journal': latency(result).toFixed(2),
    'other cores busy': Math.max(...result.otherCores),
  })),
);
process.exitCode = languages.every((result) => throughput(result) >= 1 / 3 && latency(result) <= 2) ? 0 : 1;
