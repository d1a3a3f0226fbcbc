import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { expect, onTestFinished, test, vi } from 'vitest';
import { playTasks, standard, workflowOf } from '../dsl/support.ts';
import { failureOf } from '../hosts/contract/shared.ts';
import { setUp } from '../support/engine.ts';
import { scratchFolder } from '../support/folder.ts';

// No container engine takes part: these test the command lines, against a stand-in for its client.

/** Puts the stand-in alone on PATH. It records its arguments, and lists one container once `run` has been called. */
function standIn(onRun = '', program = 'docker') {
  const { path, write, root } = scratchFolder();
  const script = `#!/bin/sh
PATH=/usr/bin:/bin
printf '%s\\n' "$(printf '%s\\t' "$@")" >> ${path('calls')}
case $1 in
  run) touch ${path('made')}; ${onRun || ':'} ;;
  ps) [ ! -e ${path('made')} ] || echo c0ffee ;;
esac`;
  chmodSync(write(program, script), 0o755);
  chmodSync(write('sleep', `#!/bin/sh\necho "sleep\t$1" >> ${path('calls')}`), 0o755);
  vi.stubEnv('PATH', root);
  onTestFinished(() => void vi.unstubAllEnvs());
  const lines = () => (existsSync(path('calls')) ? readFileSync(path('calls'), 'utf8').trimEnd().split('\n') : []);
  return (...verbs) =>
    lines()
      .map((line) => line.trim().split('\t'))
      .filter(([verb]) => verbs.includes(verb));
}

const task = (container, run = {}, more = {}) =>
  `work: ${JSON.stringify({ run: { container: { image: 'shop/tool:1', ...container }, ...run }, ...more })}`;
const KEY = '[0-9a-f-]{36}';

test('every setting reaches the command line, and values stay off it', async () => {
  const calls = standIn('cat; printf " %s" "$TOKEN"');
  const container = {
    name: '${ "job-\\(.n)" }',
    command: 'convert --fast',
    arguments: ['a b', '${ .n }'],
    ports: { 8080: 80 },
    volumes: { '/data': '/in' },
    environment: { TOKEN: 'abc', DOCKER_HOST: 'inner' },
    stdin: 'given',
    pullPolicy: 'never',
    lifetime: { cleanup: 'always' },
  };
  expect((await playTasks(task(container), { input: { n: 7 } })).output).toBe('given abc');
  expect(calls('run')).toEqual([
    [
      ...['run', '--name=job-7', expect.stringMatching(`^--label=unwind.key=${KEY}$`), '--pull=never', '--rm'],
      ...['--interactive', '--publish=8080:80', '--volume=/data:/in'],
      ...['--env=UNWIND_IDEMPOTENCY_KEY', '--env=TOKEN', '--env=DOCKER_HOST=inner'],
      ...['--entrypoint=convert', 'shop/tool:1', '--fast', 'a b', '7'],
    ],
  ]);
});

test('podman does as well, the name follows the standard, and a script goes through the shell', async () => {
  const calls = standIn('', 'podman');
  await playTasks(task({ command: 'echo "$1" | wc', arguments: ['x'] }, { await: false }));
  const [[, name, , ...rest]] = calls('run');
  expect(name).toMatch(new RegExp(`^--name=test-${KEY}\\.tests-work$`));
  expect(rest.join(' ')).toBe(
    '--pull=missing --detach --env=UNWIND_IDEMPOTENCY_KEY --entrypoint=/bin/sh shop/tool:1 -c -- echo "$1" | wc sh x',
  );
});

test("the engine's own failure is an error whatever is returned, and a retry removes what was left", async () => {
  const calls = standIn('echo "no such image" >&2; exit 125');
  const body = task({}, { return: 'code' }, { retry: { limit: { attempt: { count: 1 } } } });
  const { output } = await playTasks(`all: { try: [ ${body} ], catch: { do: [ say: { set: '\${ $error }' } ] } }`);
  expect(output).toMatchObject({
    type: standard('runtime'),
    detail: 'docker run exited with status 125: no such image',
  });
  expect(calls('run', 'rm').map((call) => (call[0] === 'rm' ? call.join(' ') : 'run'))).toEqual([
    'run',
    'rm --force c0ffee',
    'run',
  ]);
});

test('a cancel kills the container, which outlives its client', async () => {
  const calls = standIn('sleep 60');
  const run = await (await setUp({ workflows: workflowOf(task({})) })).start();
  await expect.poll(() => calls('run')).toHaveLength(1);
  await run.cancel();
  await failureOf(run);
  expect(calls('kill')).toEqual([['kill', 'c0ffee']]);
});

test('`eventually` removes the container that long after its end', async () => {
  const calls = standIn();
  await playTasks(task({ lifetime: { cleanup: 'eventually', after: { minutes: 30 } } }));
  await expect
    .poll(() => calls('wait', 'sleep', 'rm').map((call) => call.join(' ')))
    .toEqual(['wait c0ffee', 'sleep 1800', 'rm c0ffee']);
});

test.each([
  [{}, 'neither', 'run.container needs docker or podman on PATH'],
  [{ image: '--help' }, 'docker', 'run.container.image: expected the name of an image'],
])('%j with %s is a configuration error', async (container, program, detail) => {
  standIn('', program);
  expect((await playTasks(task(container))).error).toMatchObject({ type: standard('configuration'), detail });
});
