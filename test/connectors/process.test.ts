import { existsSync, readFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { diagnose, playTasks, standard, workflowOf } from '../dsl/support.ts';
import { failureOf } from '../hosts/contract/shared.ts';
import { startUnwind, unwind } from '../support/command.ts';
import { setUp } from '../support/engine.ts';
import { PROJECT, scratchFolder } from '../support/folder.ts';

const task = (run, more = {}) => `work: ${JSON.stringify({ run, ...more })}`;
const running = (run, more, options) => playTasks(task(run, more), options);
const shell = (command, more = {}) => ({ shell: { command, ...more } });
const PATIENCE = { timeout: 90_000 };

function isAlive(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'latin1'));
  } catch {
    return false;
  }
}
const pidsIn = (file) => (existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : []);

test('data reaches a command as arguments, environment and stdin, and stays data', async () => {
  const odd = `it's "$HOME"; echo * \n -n é`;
  const data = { arguments: ['${ .odd }', 5, { a: 1 }], environment: { ODD: '${ .odd }' }, stdin: '${ . }' };
  const { output } = await running(shell('printf "%s|" "$1" "$2" "$3" "${ODD}"; cat', data), {}, { input: { odd } });
  expect(output).toBe(`${odd}|5|{"a":1}|${odd}|${JSON.stringify({ odd })}`);
  expect((await running(shell('printf %s-', { arguments: [odd, ''] }))).output).toBe(`${odd}--`);
});

test.each([
  [`printf '%s;|'`, 'echo;|b;|'],
  [`printf "(%s)"`, '(echo)(b)'],
  ['A=1 printf %s\\&', 'echo&b&'],
  [`echo 'a'; echo 'c'`, 'a\nc\n'],
  [`echo a # it's, isn't it`, 'a\n'],
  [`A='1 2' B=3`, ''],
])('arguments follow the words of one simple command only: %s', async (command, expected) => {
  expect((await running(shell(command, { arguments: ['echo', 'b'] }))).output).toBe(expected);
});

test.each([
  ['stdout', 0, 'out\n'],
  ['stderr', 0, 'err\n'],
  ['none', 0, null],
  ['code', 3, 3],
  ['all', 3, { code: 3, stdout: 'out\n', stderr: 'err\n' }],
])('return: %s, with status %i', async (returns, code, expected) => {
  const { output } = await running({ ...shell(`echo out; echo err >&2; exit ${code}`), return: returns });
  expect(output).toEqual(expected);
});

test('a status other than 0 is a runtime error, retried under one key, with a known outcome', async () => {
  const retry = { limit: { attempt: { count: 1 } } };
  const { error, attempts, incidents } = await running(shell('echo $UNWIND_IDEMPOTENCY_KEY >&2; exit 2'), { retry });
  expect(error).toMatchObject({
    type: standard('runtime'),
    data: { code: 2, stderr: expect.stringMatching(/^.{36}$/) },
  });
  expect([attempts.map((attempt) => attempt.error.detail), incidents]).toEqual([[error.detail, error.detail], []]);
});

test('a process that is killed has an unknown outcome, and what it started is ended', async () => {
  const pids = scratchFolder().path('pids');
  const command = 'sleep 60 > /dev/null 2>&1 & echo $! > "$1"; kill -9 $$';
  const { error, incidents } = await running(shell(command, { arguments: [pids] }));
  expect(pidsIn(pids).map(isAlive)).toEqual([false]);
  expect([error.detail, incidents]).toMatchObject(['the process was killed by SIGKILL', [{ kind: 'unknown-outcome' }]]);
});

test.each([
  [
    'js',
    "import { readFileSync } from 'node:fs';\nconsole.log(`${process.argv[2]} ${readFileSync(0)} ${process.env.C}`)",
  ],
  ['javascript', "console.log(process.argv[2], String(require('fs').readFileSync(0)), process.env.C)"],
  ['python', "import os, sys\nprint(sys.argv[1], sys.stdin.read(), os.environ['C'])"],
])('a script in %s gets its data', async (language, code) => {
  const script = { language, code, arguments: ['--a'], stdin: 'b', environment: { C: 'c' } };
  expect((await running({ script })).output).toBe('--a b c\n');
});

test('a script that throws is caught', async () => {
  const body = task({ script: { language: 'python', code: "raise ValueError('too big')" } });
  const { output } = await playTasks(`all: { try: [ ${body} ], catch: { do: [ say: { set: '\${ $error.data }' } ] } }`);
  expect(output).toEqual({ code: 1, stderr: expect.stringContaining('ValueError: too big') });
});

test("a process gets none of Unwind's variables, and a secret that it is given is masked", async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  for (const name of ['UNWIND_TOKEN', 'UNWIND_SECRET_DB', 'CLOUD_KEY']) vi.stubEnv(name, `value of ${name}`);
  const given = shell('env; [ "$GIVEN" != "[secret]" ]', { environment: { GIVEN: '${ $secrets.db }' } });
  const { output } = await running(given, {}, { more: 'use: { secrets: [db] }' });
  expect(output).toMatch(/^GIVEN=\[secret\]$/m);
  expect(output).toMatch(/^PATH=/m);
  expect(output).not.toMatch(/UNWIND_TOKEN|UNWIND_SECRET|CLOUD_KEY/);
});

test.each([
  [shell('true', { arguments: ['${ .absent }'] }), /arguments.0: is null/],
  [shell('true', { arguments: ['a\0b'] }), /NUL/],
  [shell('true', { arguments: ['${ "x" * 200000 }'] }), /too long/],
  [shell('yes'), /over 2000000 bytes to stdout/],
  [shell("printf 'Jos\\351'"), /not UTF-8 to stdout/],
])('what cannot work fails for good (%#)', async (run, detail) => {
  expect((await running(run)).error).toMatchObject({ retryable: false, detail: expect.stringMatching(detail) });
});

const TREE = `trap '' TERM; sleep 60 & echo $! >> "$1"; setsid sleep 60 & echo $! >> "$1"; echo $$ >> "$1"; wait`;

test.each(['timeout', 'cancel'])('a %s ends the whole tree, even what ignores SIGTERM', async (how) => {
  const pids = scratchFolder().path('pids');
  const more = how === 'timeout' ? { timeout: { after: '5s' } } : {};
  const run = await (await setUp({ workflows: workflowOf(task(shell(TREE, { arguments: [pids] }), more)) })).start();
  await expect.poll(() => pidsIn(pids), PATIENCE).toHaveLength(3);
  if (how === 'cancel') await run.cancel();
  expect((await failureOf(run)).status).toBe(how === 'cancel' ? 499 : 408);
  await expect.poll(() => pidsIn(pids).filter(isAlive)).toEqual([]);
});

test('a process does not outlive Unwind, nor does what left its group or session', async () => {
  const { write, path, root } = scratchFolder();
  const command = `for how in env 'timeout 60' setsid; do $how sh -c 'echo $$ >> pids; exec sleep 60' & done; echo $$ >> pids; wait`;
  const { child } = startUnwind(['run', write('a.yaml', workflowOf(task(shell(command))))], { cwd: root });
  await expect.poll(() => pidsIn(path('pids')), PATIENCE).toHaveLength(4);
  child.kill('SIGKILL');
  await expect.poll(() => pidsIn(path('pids')).filter(isAlive), PATIENCE).toEqual([]);
});

test('a process that is not awaited goes on after its run, which hands on its input', async () => {
  const { path, write } = scratchFolder();
  const command = 'for _ in $(seq 400); do [ -e "$1" ] && break; sleep 0.05; done; cat > "$2"';
  const run = { ...shell(command, { arguments: [path('go'), path('out')], stdin: 'late' }), await: false };
  expect((await running(run, {}, { input: { a: 1 } })).output).toEqual({ a: 1 });
  write('go', '');
  await expect.poll(() => pidsIn(path('out')), PATIENCE).toEqual(['late']);
});

test('a process can be undone, and can undo', async () => {
  const { path } = scratchFolder();
  const undo = [{ remove: { run: shell('rm', { arguments: ['${ . }'] }) } }];
  const make = task(shell('touch "$1"; printf %s "$1"', { arguments: [path('made')] }), { undo });
  const { attempts } = await playTasks([make, 'boom: { raise: { error: { type: Boom } } }']);
  expect([attempts.map(({ outcome }) => outcome), existsSync(path('made'))]).toEqual([
    ['succeeded', 'succeeded'],
    false,
  ]);
});

test.each([
  [shell('echo ${ .name }'), 'warning', /is not evaluated: pass data in/],
  [shell('${ "echo \\(.name)" }'), 'warning', /is run as code/],
  [{ script: { language: 'ruby', code: '' } }, 'error', /js or python/],
  [{ script: { language: 'js' } }, 'error', /one of `code` and `source`/],
  [{ ...shell('a'), container: { image: 'b' } }, 'error', /give one of/],
  [{ container: { image: 'b', lifetime: { cleanup: 'eventually' } } }, 'error', /needs `after`/],
])('%j gets a remark', (run, severity, message) => {
  expect(diagnose(workflowOf(task(run)))).toMatchObject([{ severity, message: expect.stringMatching(message) }]);
});

const stdio = { command: process.execPath, arguments: [`${PROJECT}/test/connectors/mcp-server.js`, 'stdio'] };

test.each([
  ['a shell', task(shell('echo ran'))],
  ['MCP over stdio', `work: ${JSON.stringify({ call: 'mcp', with: { method: 'tools/list', transport: { stdio } } })}`],
])(
  'for %s, serve needs its flag, and without it holds a run that began elsewhere',
  async (_, work) => {
    const { root, write } = scratchFolder();
    const hear = 'hear: { listen: { to: { any: [] } } }';
    write('flows/a.yaml', workflowOf([hear, work]));
    write('other/a.yaml', workflowOf(hear));
    const inFolder = { cwd: root };
    const serve = (...flags) => startUnwind(['serve', '--port', '0', '--workflows', ...flags], inFolder);
    expect(await serve('flows').result).toMatchObject({
      exit: 2,
      stderr: expect.stringMatching(/a.yaml:4:\d+: .*--allow-processes/),
    });

    const first = startUnwind(['run', 'flows/a.yaml', '--id', 'r'], inFolder);
    await expect.poll(async () => (await unwind(['show', 'r'], inFolder)).stdout, PATIENCE).toMatch(/waiting/);
    first.child.kill('SIGKILL');
    await unwind(['send', '--to', 'r', '--type', 'go'], inFolder);
    const closed = serve('other');
    await closed.printed(/blocked.*--allow-processes/);
    closed.child.kill('SIGTERM');
    await closed.result;
    await serve('flows', '--allow-processes').printed(/completed/);
  },
  120_000,
);
