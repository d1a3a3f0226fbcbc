import { describe, expect, test } from 'vitest';
import { openProject, STEPS, workflowFile } from './support.ts';

const run = (file, id = 'a') => ['run', file, ...STEPS, '--id', id];

const FILES = {
  'once.yaml': workflowFile('once', ['charge: { call: charge }']),
  'commit.yaml': workflowFile('commit', ['charge: { call: charge, commit: true }', 'ship: { call: ship }']),
};

/** The workflow that leads to each, and the moods of its steps. */
const INCIDENTS = {
  'a failed undo': ['order.yaml', { ship: 'refuses', refund: 'refuses' }],
  'an unknown outcome': ['once.yaml', { charge: 'is down' }],
  'a failure past the commit': ['commit.yaml', { ship: 'refuses' }],
};

describe('each command that is advised works as printed', () => {
  test.for([
    ['a failed undo', /run the undo again/, 'faulted', ['refund']],
    ['a failed undo', /undone by hand/, 'faulted', []],
    ['an unknown outcome', /send it again/, 'faulted', ['charge']],
    ['an unknown outcome', /if it happened/, 'faulted', []],
    ['an unknown outcome', /had no effect/, 'faulted', []],
    ['a failure past the commit', /step again/, 'completed', ['ship']],
    ['a failure past the commit', /done by hand/, 'completed', []],
    ['a failure past the commit', /give up/, 'faulted', []],
  ])('for %s: %s', async ([incident, remedy, status, newCalls]) => {
    const [file, moods] = INCIDENTS[incident];
    const { unwind, mend, paste, calls, show } = openProject({ ...FILES, ...moods });
    const { stderr } = await unwind(...run(file, '-odd id'));
    const earlier = calls();
    mend(...Object.keys(moods));

    expect((await paste(stderr, remedy, { JSON: '{}' })).exit).toBe(status === 'completed' ? 0 : 1);
    expect(await show('-odd id')).toMatchObject({ status, needsAttention: false });
    expect(calls()).toEqual([...earlier, ...newCalls]);
  });

  test('for a bug in a file', async () => {
    const file = (sum) => workflowFile('sum', ['charge: { call: charge }', `add: { set: '\${ { sum: (${sum}) } }' }`]);
    const { unwind, paste, calls } = openProject({ 'sum.yaml': file('.did + 1'), 'fixed.yaml': file('.did + "1"') });
    const { exit, stderr } = await unwind(...run('sum.yaml'));
    expect(exit).toBe(4);

    const moved = await paste(stderr, / move /, { 'CORRECTED-FILE': 'fixed.yaml' });
    expect(JSON.parse(moved.stdout)).toEqual({ sum: 'charge1' });
    expect(calls()).toEqual(['charge']);
  });

  test('from show, which does not know the steps', async () => {
    const { unwind, mend, paste, calls, show } = openProject({ ship: 'refuses', refund: 'refuses' });
    await unwind(...run('order.yaml'));
    mend('refund');
    const asked = await paste((await unwind('show', 'a')).stdout, / retry /);
    expect(asked).toMatchObject({ exit: 0, stderr: expect.stringContaining('Add --steps MODULE') });
    expect((await paste(asked.stderr, / resume /)).stderr).toMatch(/no step "refund"[^]*Add --steps MODULE/);

    await unwind('resume', 'a', ...STEPS);
    expect(await show('a')).toMatchObject({ needsAttention: false });
    expect(calls()).toEqual(['charge', 'ship', 'refund', 'refund']);
  });
});

describe('on a run that another process is working on', () => {
  async function retrying() {
    const project = openProject({ ship: 'is down' });
    const worker = project.start(run('order.yaml'));
    await worker.printed(/retrying in/);
    project.mend('ship');
    return { ...project, worker };
  }

  test('cancel undoes it, and its note is kept', async () => {
    const { unwind, worker, calls } = await retrying();
    expect((await unwind('cancel', 'a', '--note', 'the customer rang')).exit).toBe(0);
    expect((await worker.result).exit).toBe(3);
    expect(calls()).toEqual(['charge', 'ship', 'refund']);
    expect((await unwind('show', 'a')).stdout).toContain('asked to cancel: the customer rang');
  });

  test('suspend holds a retry until resume', async () => {
    const { unwind, worker, calls, paste } = await retrying();
    const { stderr } = await unwind('suspend', 'a');
    await worker.printed(/suspended/);
    await unwind('retry', 'a');
    expect((await unwind('show', 'a')).stdout).toMatch(/status +suspended[^]*asked for a retry/);
    expect(calls()).toEqual(['charge', 'ship']);

    await paste(stderr, / resume /);
    expect((await worker.result).exit).toBe(0);
    expect(calls()).toEqual(['charge', 'ship', 'ship']);
  });

  test('resolve stands in for a step that is retrying, but does not guess', async () => {
    const { unwind, worker } = await retrying();
    expect((await unwind('resolve', 'a')).exit).toBe(2);
    await unwind('resolve', 'a', 'ship', '--output', '{"by":"hand"}');
    expect(JSON.parse((await worker.result).stdout)).toEqual({ by: 'hand' });
  });
});

test('run says that a suspended run is waiting for resume', async () => {
  const { interrupt, unwind } = openProject({ ship: 'is down' });
  await interrupt(run('order.yaml'), /retrying in/);
  await unwind('suspend', 'a');
  expect((await interrupt(run('order.yaml'), /suspended until/)).stderr).toMatch(/suspended until: .* resume a\n/);
});

test('redrive waits for repairs, then makes the undone steps again', async () => {
  const { unwind, mend, calls } = openProject({ ship: 'refuses', refund: 'refuses' });
  await unwind(...run('order.yaml'));
  expect(await unwind('redrive', 'a')).toMatchObject({ exit: 2, stderr: expect.stringContaining('failed-undo-1') });
  await unwind('resolve', 'a');
  mend('ship');

  expect((await unwind('redrive', 'a', ...STEPS)).exit).toBe(0);
  expect(calls()).toEqual(['charge', 'ship', 'refund', 'charge', 'ship']);
  expect(await unwind('cancel', 'a')).toMatchObject({ exit: 2, stderr: expect.stringContaining('already ended') });
});
