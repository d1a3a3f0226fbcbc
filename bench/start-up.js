// `unwind run` on a small file and a new database, against Node doing nothing. It exits 0 at up to 10 times.
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { median, scratch, time } from './support.js';

const path = scratch();
const command = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
const node = (...words) => execFileSync(process.execPath, words, { stdio: 'ignore' });

writeFileSync(path('steps.mjs'), 'export const greet = ({ name }) => `Hello, ${name}`;');
writeFileSync(
  path('small.yaml'),
  `document: { dsl: '1.0.3', namespace: bench, name: small, version: '1.0.0' }
do:
  - greet: { call: greet, with: { name: '\${ .name }' } }
`,
);

const flags = ['--steps', path('steps.mjs'), '--input', '{"name":"world"}'];
// In turn, so that a change in the machine's speed falls on both.
const [bares, runs] = [[], []];
for (let pass = 0; pass < 41; pass++) {
  bares.push(await time(() => node('-e', '0')));
  runs.push(await time(() => node(command, 'run', path('small.yaml'), ...flags, '--db', path(`${pass}.db`))));
}
const [bare, run] = [median(bares), median(runs)];
console.table([{ 'node -e 0, ms': bare, 'unwind run, ms': run, ratio: (run / bare).toFixed(1) }]);
process.exitCode = run <= 10 * bare ? 0 : 1;
