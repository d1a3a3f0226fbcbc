import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

// The tests that use the default database must not reach a developer's own.
delete process.env.UNWIND_DB;

const pathOf = (path) => fileURLToPath(new URL(path, import.meta.url));
const source = (path) => pathOf(`src/${path}`);

/** Folders whose tests leave nothing behind in their process, so that one process can load the engine for many files. */
const TIDY = 'cli core dsl engine examples hosts/embedded hosts/shared jq steps store verify workflow'.split(' ');

/** A module can be mocked only before it has been loaded. */
const sharing = TIDY.flatMap((folder) =>
  readdirSync(pathOf(`test/${folder}`), { recursive: true }).map((name) =>
    `test/${folder}/${name}`.replaceAll('\\', '/'),
  ),
).filter((file) => file.endsWith('.test.ts') && !readFileSync(pathOf(file), 'utf8').includes('vi.mock('));

const failOnSkips = {
  onTestCaseResult(test) {
    if (test.result().state !== 'skipped') return;
    console.error(`Skipped, which is a failure here: ${test.fullName}`);
    process.exitCode = 1;
  },
};

/** Patterns for the slowest test files, slowest first. */
const SLOW = [/contract\.test/, /\/guarantees\//, /temporal|postgres/, /\/(console|faults)\//];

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

const project = (settings) => ({
  resolve: {
    alias: [
      { find: /^unwind$/, replacement: source('index.ts') },
      { find: /^unwind\/(\w+)$/, replacement: source('$1/index.ts') },
    ],
  },
  test: {
    env: {
      // Tests reach only loopback, with no proxy, and extra certificates slow every start of Node.
      NODE_EXTRA_CA_CERTS: '',
      http_proxy: '',
      https_proxy: '',
      NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --require ${JSON.stringify(pathOf('scripts/short-lived.cjs'))}`,
    },
    // These limits only end a test that hangs. A busy machine must never reach them.
    testTimeout: 180_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 90_000 } },
    ...settings,
  },
});

export default defineConfig({
  test: {
    projects: [
      project({ name: 'isolated', include: ['test/**/*.test.ts'], exclude: sharing }),
      project({ name: 'shared', include: sharing, isolate: false, setupFiles: 'test/support/reset.ts' }),
    ],
    // Many tests mostly wait for a server or another process.
    maxWorkers: Math.max(4, availableParallelism() - 1),
    sequence: { sequencer: SlowFirst },
    reporters: ['default', ...(process.env.UNWIND_TEST_NO_SKIPS ? [failOnSkips] : [])],
  },
});
