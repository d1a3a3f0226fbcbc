import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { findProgram } from '../../scripts/programs.js';
import { unwind } from '../support/command.ts';
import { file } from '../support/engine.ts';
import { PROJECT, scratchFolder } from '../support/folder.ts';

const STEPS = ['reserve', 'charge', 'ship'];
const RUN = ['run', 'order.yaml', '--steps', 'steps.mjs', '--id', 'order-1'];

function project() {
  const folder = scratchFolder({
    'order.yaml': file(`do: [${STEPS.map((name) => `{ ${name}: { call: act, with: { name: ${name} } } }`)}]`),
    'steps.mjs': `import { appendFileSync } from 'node:fs';
      export const act = ({ name }) => appendFileSync('effects', name + '\\n');`,
  });
  const read = (name) => readFileSync(folder.path(name), 'utf8').trim().split('\n');
  function traced(...flags) {
    const paths = ['unwind.db-wal', 'effects'].flatMap((name) => ['-P', folder.path(name)]);
    const command = [process.execPath, join(PROJECT, 'dist/cli/main.js'), ...RUN];
    const words = ['-y', '-o', 'trace', ...paths, ...flags, ...command];
    const { status, stderr } = spawnSync(findProgram('strace'), words, { cwd: folder.root, encoding: 'utf8' });
    return { status, stderr, calls: read('trace') };
  }
  return { ...folder, read, traced };
}

describe.runIf(process.platform === 'linux')('under strace, which only Linux has', () => {
  test("each step's outcome is written and synced before the next step starts", () => {
    const { calls } = project().traced('-s', '5000', '-e', 'trace=pwrite64,write,fsync,fdatasync');
    const outcomeOf = (name) => `[4,\\"/${name}\\",`;
    const starts = STEPS.map((name) => calls.findIndex((call) => call.includes(`effects>, "${name}`)));
    for (const [index, name] of STEPS.entries()) {
      const between = calls.slice(starts[index], starts[index + 1]);
      const written = between.findIndex((call) => call.includes(outcomeOf(name)));
      expect([starts[index], written]).not.toContain(-1);
      expect(between.findLastIndex((call) => /^f(data)?sync.*-wal>\) += 0/.test(call))).toBeGreaterThan(written);
    }
  });

  /** The number of the first call of this kind after the first step. */
  function callAfterFirstStep(kind) {
    const { calls } = project().traced('-e', `trace=${kind},write`);
    return calls.findIndex((call) => call.startsWith('write(')) + 1;
  }

  const FAULTS = [
    ['a full disk', 'pwrite64', 'ENOSPC', 'database or disk is full'],
    ['a failing fsync', 'fsync', 'EIO', 'disk I/O error'],
  ];

  test.each(FAULTS)('%s holds a run, which goes on when it has passed', (_, kind, error, message) => {
    const first = callAfterFirstStep(kind);
    const { traced, read } = project();
    const { status, stderr } = traced('-e', `inject=${kind}:error=${error}:when=${first}..${first + 2}`);
    expect(stderr).toContain(`unwind.db cannot be used: ${message}. Runs wait until it can`);
    expect([status, read('effects')]).toEqual([0, STEPS]);
  });

  test.each(FAULTS)('%s refuses a start before any step has run', async (_, kind, error, message) => {
    const first = callAfterFirstStep(kind) - 1;
    const { traced, read, root } = project();
    const { status, stderr } = traced('-e', `inject=${kind}:error=${error}:when=${first}+`);
    expect(stderr).toContain(`unwind.db cannot be used: ${message}`);
    expect(status).toBe(2);
    expect((await unwind(RUN, { cwd: root })).exit).toBe(0);
    expect(read('effects')).toEqual(STEPS);
  });
});
