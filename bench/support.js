import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

/** A folder that goes when the process does. Gives the way to name a file in it. */
export function scratch() {
  const folder = mkdtempSync(join(tmpdir(), 'unwind-bench-'));
  process.once('exit', () => rmSync(folder, { recursive: true, force: true }));
  return (name) => join(folder, name);
}

/** Milliseconds. */
export async function time(work) {
  const start = performance.now();
  await work();
  return Number((performance.now() - start).toFixed(2));
}

export const median = (samples) => samples.toSorted((one, other) => one - other)[samples.length >> 1];

export async function medianTime(times, work) {
  const samples = [];
  for (let pass = 0; pass < times; pass++) samples.push(await time(() => work(pass)));
  return median(samples);
}

export const workflowFile = (name, body) =>
  JSON.stringify({ document: { dsl: '1.0.3', namespace: 'bench', name, version: '1.0.0' }, ...body });
