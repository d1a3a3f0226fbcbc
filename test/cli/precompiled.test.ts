import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { openProject } from './support.ts';

const chunk = `dist/cli/${readdirSync('dist/cli').find((name) => name.endsWith('.compiled'))}`.slice(0, -9);
const IS_REJECTED = `
const source = fs.readFileSync('${chunk}.script', 'utf8');
new vm.Script(source, { cachedData: fs.readFileSync('${chunk}.compiled') }).cachedDataRejected`;
const OTHER_NODE = '--max-old-space-size=321';
const isRejected = (...flags) => JSON.parse(execFileSync(process.execPath, [...flags, '-p', IS_REJECTED]));

test('the Node that built the command takes its compiled code', () => {
  expect(isRejected()).toBe(false);
});

test('the command works where the compiled code is of no use', async () => {
  expect(isRejected(OTHER_NODE)).toBe(true);
  const { result } = openProject().start(['run', 'echo.yaml', '--input', '[1]'], { NODE_OPTIONS: OTHER_NODE });
  expect(JSON.parse((await result).stdout)).toEqual([1]);
});

test('the script is as strict as the modules that it was made of', () => {
  expect(readFileSync(`${chunk}.script`, 'utf8').slice(0, 80)).toMatch(/\{"use strict"/);
});
