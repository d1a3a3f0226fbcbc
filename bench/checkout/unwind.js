// The embedded host with its default settings. Usage: node unwind.js [--typescript] [--encrypted]
import { randomBytes } from 'node:crypto';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { aesGcmCodec, Failure, openEngine } from 'unwind';
import { workflow } from 'unwind/workflow';
import { dir, makeSteps, measure, versionOf } from './harness.js';

const { typescript, encrypted } = parseArgs({
  options: { typescript: { type: 'boolean' }, encrypted: { type: 'boolean' } },
}).values;

const plain = makeSteps(
  (detail) => new Failure({ type: 'AddressUndeliverable', status: 422, detail, retryable: false }),
);
const steps = Object.fromEntries(Object.entries(plain).map(([name, step]) => [name, ({ order }) => step(order)]));

const checkout = workflow(async ({ steps }, order) => {
  await steps.reserve(order, { undo: { step: 'release', with: () => order } });
  await steps.charge(order, { undo: { step: 'refund', with: () => order } });
  return steps.ship(order);
});

const engine = await openEngine({
  db: path.join(dir, 'runs.db'),
  workflows: [typescript ? { checkout } : fileURLToPath(new URL('checkout.yaml', import.meta.url))],
  steps,
  codec: encrypted ? aesGcmCodec(`bench:${randomBytes(32).toString('base64')}`) : undefined,
});

await measure({
  peer: ['unwind', typescript ? 'typescript' : 'file', ...(encrypted ? ['encrypted'] : [])].join('-'),
  version: versionOf('unwind'),
  run: async (order) => (await engine.start('checkout', { order }, { id: `order-${order}` })).result(),
  stored: async () => ({
    completed: await engine.count({ status: 'completed' }),
    failed: await engine.count({ status: 'faulted' }),
  }),
  stop: () => engine.close(),
});
