import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { explore, formatExploration } from 'unwind/testing';
import { expect, test } from 'vitest';
import { PROJECT } from '../../support/folder.ts';

const EXAMPLES = join(PROJECT, 'examples');
const workflows = readdirSync(EXAMPLES).flatMap((folder) => {
  const files = readdirSync(join(EXAMPLES, folder));
  const steps = files.find((name) => /^steps\.[jt]s$/.test(name));
  const own = files.filter((name) => name.endsWith('.yaml') || name === `${folder}.ts`);
  return own.map((name) => [`${folder}/${name}`, steps && join(EXAMPLES, folder, steps)]);
});

test.each(workflows)('%s explores clean, and in full', async (file, module) => {
  const report = await explore(join(EXAMPLES, file), { steps: module && (await import(module)), random: 50 });
  const { findings, unreached, gaps, bound } = report;
  expect([findings, unreached, gaps, bound.stopped], formatExploration(report)).toEqual([[], [], [], false]);
});
