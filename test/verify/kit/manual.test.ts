import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startNode } from '../../support/command.ts';
import { PROJECT, scratchFolder } from '../../support/folder.ts';

test("the manual's test passes in Node's own runner, on the built package, and the process ends", async () => {
  const [, code] = /```js\n(.*?)```/s.exec(readFileSync(join(PROJECT, 'docs/testing.md'), 'utf8'));
  const file = scratchFolder().write('review.test.mjs', code);
  const { exit, stdout } = await startNode(['--test-reporter=tap', file], { cwd: PROJECT }).result;
  expect([exit, stdout]).toEqual([0, expect.stringContaining('# pass 1')]);
});
