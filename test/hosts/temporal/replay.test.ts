import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { Worker } from '@temporalio/worker';
import { aesGcmCodec } from 'unwind';
import { expect, test } from 'vitest';
import { loadWorkflows } from '../../../src/engine/load.ts';
import { dataConverterOf } from '../../../src/hosts/temporal/codec.ts';
import { bundleOf, withSettings } from '../../../src/hosts/temporal/worker/bundle.ts';
import { installRuntime } from '../../../src/hosts/temporal/worker/runtime.ts';
import { KEYS, SAMPLES } from './support.ts';

// These histories stand for the runs that are open when Unwind is upgraded. If one no longer replays, the change needs
// `patched`: never record it anew. scripts/temporal-histories.js adds those of new scenarios.

const FOLDER = join(SAMPLES, '../histories');
const saved = readdirSync(FOLDER).flatMap((name) =>
  JSON.parse(gunzipSync(readFileSync(join(FOLDER, name)))).map((execution, index) => ({
    ...execution,
    name: `${name} ${index}`,
  })),
);

test('every saved history replays, and one whose step is renamed does not', async () => {
  installRuntime({ log() {} });
  const remotes = { score: { taskQueue: 'elsewhere', activity: 'score', policy: {} } };
  const code = await bundleOf((await loadWorkflows([SAMPLES])).workflows);
  const options = {
    workflowBundle: { code: withSettings(code, { encodes: true, verbose: false, workerTimeout: 20_000, remotes }) },
    dataConverter: dataConverterOf(aesGcmCodec(KEYS)),
    debugMode: false,
  };
  const withStep = saved.find(({ history }) => JSON.stringify(history).includes('"name":"charge"'));
  const renamed = {
    ...JSON.parse(JSON.stringify(withStep).replace('"name":"charge"', '"name":"pay"')),
    name: 'renamed',
  };
  const all = [...saved, renamed];

  const failed = [];
  let replayed = 0;
  for await (const { error } of Worker.runReplayHistories(options, all)) {
    if (error) failed.push(`${all[replayed].name}: ${error.message}`);
    replayed++;
  }
  expect(failed).toEqual([expect.stringMatching(/^renamed: .*Nondeterminism/)]);
  expect(replayed).toBe(all.length);
  expect(saved.length).toBeGreaterThan(20);
});
