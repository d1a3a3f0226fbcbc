import { expect, test } from 'vitest';
import { openProject, STEPS } from './support.ts';

const order = (id, ...more) => ['run', 'order.yaml', ...STEPS, '--id', id, ...more];

test('show gives every attempt, what is pending, and how to carry on', async () => {
  const { interrupt, unwind } = openProject({ ship: 'is down' });
  await interrupt(order('a'), /retrying in/);
  const { exit, stdout } = await unwind('show', 'a');

  expect(exit).toBe(0);
  expect(stdout).toMatch(/status +waiting; no process is working on it/);
  expect(stdout).toMatch(/charge +succeeded[^]*ship +attempt 1 failed with Down \(503\); retrying in 1h/);
  expect(stdout).toMatch(
    /Pending\n +ship[^]*attempt +1 of unlimited\n +last failure +Down \(503\)\n +next attempt +\d/,
  );
  expect(stdout).toContain('resume a --wait\n');
  expect(await unwind('show', 'b')).toMatchObject({ exit: 2, stderr: expect.stringContaining('no run "b"') });
});

test('list filters', async () => {
  const { interrupt, unwind, write } = openProject({ ship: 'is down', refund: 'refuses' });
  await unwind('run', 'echo.yaml', '--id', 'done');
  await interrupt(order('retrying'), /retrying in/);
  write('ship', 'refuses');
  await unwind(...order('stuck'));
  const ids = async (...filter) => JSON.parse((await unwind('list', '--json', ...filter)).stdout).map(({ id }) => id);

  expect(await ids('--workflow', 'order')).toEqual(['stuck', 'retrying']);
  expect(await ids('--status', 'completed')).toEqual(['done']);
  expect(await ids('--error-type', 'Down')).toEqual(['retrying']);
  expect(await ids('--retrying-for', '1ms')).toEqual(['retrying']);
  expect(await ids('--retrying-for', '1h')).toEqual([]);
  expect(await ids('--needs-attention')).toEqual(['stuck']);
  expect(await ids('--limit', '1', '--before', 'stuck')).toEqual(['retrying']);
  expect((await unwind('list')).stdout).toMatch(
    /^ID .*\nstuck .*Refused +needs attention\nretrying .*retrying since .*\ndone /,
  );
  expect(await unwind('list', '--status', 'fauled')).toMatchObject({
    exit: 2,
    stderr: expect.stringContaining('"faulted"'),
  });
});

test('show needs the key for text, but not for types and statuses', async () => {
  const { start, unwind } = openProject({ ship: 'refuses' });
  const keyOf = (byte) => ({ UNWIND_KEYS: `k1:${Buffer.alloc(32, byte).toString('base64')}` });
  const { stderr } = await start(order('a', '--input', '{"text":"PRIVATE"}'), keyOf(1)).result;
  expect(stderr).not.toContain('PRIVATE');

  expect((await start(['show', 'a'], keyOf(1)).result).stdout).toContain('Refused (422): PRIVATE');
  const { stdout } = await unwind('show', 'a');
  expect(stdout).toMatch(/faulted[^]*set UNWIND_KEYS[^]*Refused \(422\)/);
  expect(stdout).not.toContain('PRIVATE');
  expect(await start(['show', 'a'], keyOf(2)).result).toMatchObject({ exit: 2, stdout: '' });
  expect(await unwind(...order('a'))).toMatchObject({ exit: 2, stdout: '' });
});

test("users' text can neither steer a terminal nor forge a line", async () => {
  const text = 'a\nforged\r\u001b[2J\u009b2J\u202e';
  const { unwind } = openProject({ ship: 'refuses', refund: 'refuses' });
  const ran = await unwind(...order('a', '--input', JSON.stringify({ text })));
  expect(JSON.parse(ran.stdout).detail).toBe(text);

  const results = [
    ran,
    await unwind('resolve', 'a', '--note', text),
    await unwind('show', 'a'),
    await unwind('show', 'a', '--json'),
    await unwind('show', text),
    await unwind('validate', text),
    await unwind('run', 'echo.yaml', '--input', text.replace('\n', '')),
  ];
  for (const { stdout, stderr } of results) expect(stdout + stderr).not.toMatch(/^forged|(?!\n)[\p{Cc}\u202e]/mu);
});
