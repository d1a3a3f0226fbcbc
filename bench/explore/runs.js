// Searches checkouts side by side that compete for the last item, in both languages. From the project's root, after the
// build:
//
//   node bench/explore/runs.js [runs faults]
//
// It fails if a search is not complete, or takes over 30 s of CPU.

import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { explore, formatExploration } from 'unwind/testing';
import { Failure, workflow } from 'unwind/workflow';

const MOST_CPU_SECONDS = 30;
const given = process.argv.slice(2).map(Number);
const searches =
  given.length > 0
    ? [given]
    : [
        [2, 2],
        [3, 1],
      ];

// With a limit on retries, every kind of fault applies to every step.
const retry = { delay: '1s', limit: { attempt: { count: 3 } } };
const UNDOS = { reserve: 'release', charge: 'refund' };

const checkout = workflow(async ({ steps }, order) => {
  for (const [name, step] of Object.entries(UNDOS))
    await steps[name](order, { retry, undo: { step, after: 'attempt' } });
  await steps.ship(order, { retry, commit: true });
});

const folder = mkdtempSync(join(tmpdir(), 'unwind-bench-'));
const file = join(folder, 'checkout.json');
const call = (name, more) => ({ [name]: { call: name, with: '${ $workflow.input }', retry, ...more } });
const undoBy = (name) => ({ after: 'attempt', do: [{ [name]: { call: name, with: '${ $undo }' } }] });
const undoable = Object.entries(UNDOS).map(([name, step]) => call(name, { undo: undoBy(step) }));
writeFileSync(file, JSON.stringify({ do: [...undoable, call('ship', { commit: true })] }));

/** An undo leaves a mark, so that an effect cannot land after it. */
const shopWith = (items) => () => {
  const state = { reserved: new Set(), charged: new Set(), shipped: new Set(), undone: new Set() };
  const add = (set, key) => void (state.undone.has(key) || set.add(key));
  const undo =
    (set) =>
    ({ idempotencyKey }) => {
      set.delete(idempotencyKey);
      state.undone.add(idempotencyKey);
    };
  const steps = {
    reserve(_, { idempotencyKey }) {
      if (!state.reserved.has(idempotencyKey) && state.reserved.size >= items)
        throw new Failure({ type: 'SoldOut', status: 409, retryable: false });
      add(state.reserved, idempotencyKey);
    },
    charge: (_, { idempotencyKey }) => add(state.charged, idempotencyKey),
    ship: (_, { idempotencyKey }) => add(state.shipped, idempotencyKey),
    release: undo(state.reserved),
    refund: undo(state.charged),
  };
  const invariant = () =>
    [state.reserved, state.charged].every(({ size }) => size === state.shipped.size && size <= items);
  return { state, steps, invariant };
};

for (const [runs, faults] of searches) {
  const inputs = Array.from({ length: runs }, (_, index) => ({ orderId: `order-${index + 1}` }));
  // With enough for all, no run is refused for want of stock.
  for (const items of [runs - 1, runs]) {
    for (const [language, source] of Object.entries({ file, TypeScript: { checkout } })) {
      const before = process.cpuUsage();
      const report = await explore(source, { inputs, runs, faults, fakes: shopWith(items) });
      const { user, system } = process.cpuUsage(before);
      const cpuSeconds = Number(((user + system) / 1e6).toFixed(2));
      const { schedules, findings, bound } = report;
      console.log(JSON.stringify({ language, runs, faults, items, schedules, cpuSeconds }));
      if (findings.length > 0 || bound.stopped)
        throw new Error(`not the whole, clean search:\n${formatExploration(report)}`);
      if (cpuSeconds > MOST_CPU_SECONDS) process.exitCode = 1;
    }
  }
}
rmSync(folder, { recursive: true });
