// A loop of steps and then a failure, on Temporal. It checks that each step is undone once, last first, under the key
// that it had. Usage: node long-run.js [STEPS]
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { Client, Connection } from '@temporalio/client';
import { Failure, openEngine } from 'unwind';
import { startTemporal } from '../../scripts/temporal.js';
import { scratch, workflowFile } from '../support.js';

const size = Number(process.argv[2] ?? 20_000);
const file = scratch()('loop.json');
const undo = [{ free: { call: 'free', with: '${ [$item, $undo.idempotencyKey] }' } }];
const loop = { for: { in: '${ [range(.size)] }' }, do: [{ hold: { call: 'hold', with: '${ $item }', undo } }] };
writeFileSync(file, workflowFile('loop', { do: [{ loop }, { pay: { call: 'pay' } }] }));

const [held, freed] = [[], []];
let failedAt;
const steps = {
  hold: (item, step) => void held.push([item, step.idempotencyKey]),
  free: (pair) => void freed.push(pair),
  pay() {
    failedAt = performance.now();
    throw new Failure({ type: 'Declined', status: 402, retryable: false });
  },
};

const { address, stop } = await startTemporal();
const engine = await openEngine({ temporal: { address }, workflows: [file], steps });
const startedAt = performance.now();
const run = await engine.start('loop', { size });
await assert.rejects(run.result(), { type: 'Declined' });
const endedAt = performance.now();

assert.equal(new Set(held.map(([, key]) => key)).size, size);
assert.deepEqual(freed, held.toReversed());
assert.equal((await run.show()).needsAttention, false);

const { workflow, connection } = new Client({ connection: await Connection.connect({ address }) });
const lengths = [];
for await (const { historyLength } of workflow.list({ query: "WorkflowType = 'loop'" })) lengths.push(historyLength);
const seconds = (milliseconds) => Number((milliseconds / 1000).toFixed(1));
console.table([
  {
    steps: size,
    'forward, s': seconds(failedAt - startedAt),
    'undoing, s': seconds(endedAt - failedAt),
    executions: lengths.length,
    'most events in one': Math.max(...lengths),
  },
]);
await engine.close();
await connection.close();
await stop();
