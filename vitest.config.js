import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

// The tests that use the default database must not reach a developer's own.
delete process.env.UNWIND_DB;

const source = (path) => fileURLToPath(new URL(`src/${path}`, import.meta.url));

const failOnSkips = {
  onTestCaseResult(test) {
    if (test.result().state !== 'skipped') return;
    console.error(`Skipped, which is a failure here: ${test.fullName}`);
    process.exitCode = 1;
  },
};

/** Patterns for the slowest test files, slowest first. */
const SLOW = [/contract\.test/, /\/guarantees\//, /temporal|postgres/, /\/(console|examples|faults|cli)\//];

function rankOf({ moduleId }) {
  const rank = SLOW.findIndex((pattern) => pattern.test(moduleId.slice(moduleId.lastIndexOf('/test/'))));
  return rank < 0 ? SLOW.length : rank;
}

/** A fresh clone has no recorded durations, so vitest would start the largest files first. Some of the slowest are tiny. */
class SlowFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).sort((one, other) => rankOf(one) - rankOf(other));
  }
}

export default defineConfig({
  resolve: {
    alias: [
      { find: /^unwind$/, replacement: source('index.ts') },
      { find: /^unwind\/(\w+)$/, replacement: source('$1/index.ts') },
    ],
  },
  test: {
    include: ['test/**/*.test.ts'],
    // Many tests mostly wait for a server or another process.
    maxWorkers: Math.max(4, availableParallelism() - 1),
    sequence: { sequencer: SlowFirst },
    // Tests reach only loopback, with no proxy, and extra certificates slow every start of Node.
    env: { NODE_EXTRA_CA_CERTS: '', http_proxy: '', https_proxy: '' },
    testTimeout: 60_000,
    hookTimeout: 120_000,
    reporters: ['default', ...(process.env.UNWIND_TEST_NO_SKIPS ? [failOnSkips] : [])],
  },
});
