// Searches a saga of ten steps, each with an undo, in both languages. From the project's root, after the build:
//
//   node bench/explore/saga.js [steps] [faults]

import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { explore } from 'unwind/testing';
import { workflow } from 'unwind/workflow';

const [length = 10, faults = 2] = process.argv.slice(2).map(Number);
const names = Array.from({ length }, (_, index) => `step${index + 1}`);
// With a limit on retries, every kind of fault applies to every step.
const retry = { delay: '1s', limit: { attempt: { count: 3 } } };

const folder = mkdtempSync(join(tmpdir(), 'unwind-bench-'));
const file = join(folder, 'saga.json');
const taskOf = (name) => ({
  call: name,
  with: '${ $workflow.input }',
  retry,
  undo: { after: 'attempt', do: [{ [`undo${name}`]: { call: `undo${name}`, with: '${ $undo }' } }] },
});
writeFileSync(file, JSON.stringify({ do: names.map((name) => ({ [name]: taskOf(name) })) }));

const saga = workflow(async ({ steps }, order) => {
  for (const name of names) await steps[name](order, { retry, undo: { step: `undo${name}`, after: 'attempt' } });
});

for (const [language, source] of Object.entries({ file, TypeScript: { saga } })) {
  const [started, cpuBefore] = [performance.now(), process.cpuUsage()];
  const { schedules, findings, bound } = await explore(source, { input: { orderId: 'order-1' }, faults });
  const seconds = (performance.now() - started) / 1000;
  const { user, system } = process.cpuUsage(cpuBefore);
  if (findings.length > 0 || bound.stopped)
    throw new Error('the search was not the whole, clean one that is to be timed');
  const times = { seconds: Number(seconds.toFixed(2)), cpuSeconds: Number(((user + system) / 1e6).toFixed(2)) };
  console.log(JSON.stringify({ language, steps: length, faults, schedules, ...times }));
}
rmSync(folder, { recursive: true });
