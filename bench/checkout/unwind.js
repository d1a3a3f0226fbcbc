// Unwind with its default settings. Usage: node unwind.js [--typescript] [--encrypted] [--postgres | --temporal]
import { randomBytes } from 'node:crypto';
import path from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { aesGcmCodec, Failure, openEngine } from 'unwind';
import { dir, makeSteps, measure, versionOf } from './harness.js';

const { typescript, encrypted, postgres, temporal } = parseArgs({
  options: {
    typescript: { type: 'boolean' },
    encrypted: { type: 'boolean' },
    postgres: { type: 'boolean' },
    temporal: { type: 'boolean' },
  },
}).values;

const plain = makeSteps(
  (detail) => new Failure({ type: 'AddressUndeliverable', status: 422, detail, retryable: false }),
);
const steps = Object.fromEntries(Object.entries(plain).map(([name, step]) => [name, ({ order }) => step(order)]));

const address = temporal && (await (await import('../temporal/server.js')).startDevServer());
const db = postgres ? (await import('./postgres.js')).url : path.join(dir, 'runs.db');
const engine = await openEngine({
  ...(temporal ? { temporal: { address } } : { db }),
  workflows: [fileURLToPath(new URL(typescript ? 'checkout.js' : 'checkout.yaml', import.meta.url))],
  steps,
  codec: encrypted ? aesGcmCodec(`bench:${randomBytes(32).toString('base64')}`) : undefined,
});

await measure({
  peer: [
    'unwind',
    typescript ? 'typescript' : 'file',
    encrypted && 'encrypted',
    postgres && 'postgres',
    temporal && 'temporal',
  ]
    .filter(Boolean)
    .join('-'),
  version: versionOf('unwind'),
  run: async (order) => (await engine.start('checkout', { order }, { id: `order-${order}` })).result(),
  stored: async () => ({
    completed: await engine.count({ status: 'completed' }),
    failed: await engine.count({ status: 'faulted' }),
  }),
  stop: () => engine.close(),
});
