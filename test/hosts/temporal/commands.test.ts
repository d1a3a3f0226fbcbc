import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { cpSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { aesGcmCodec } from 'unwind';
import { describe, expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../../scripts/temporal.js';
import { startNode, startUnwind, unwind } from '../../support/command.ts';
import { file } from '../../support/engine.ts';
import { PROJECT, scratchFolder } from '../../support/folder.ts';
import { permanent } from '../../support/steps.ts';
import { failureOf, saga, sagaReplies } from '../contract/shared.ts';
import { KEYS, SAMPLES, useTemporal } from './support.ts';

const server = useTemporal({ args: ['--namespace', 'shop'] });

const HELLO = { 'hello.yaml': file('do: [ say: { set: { said: hello } } ]') };

test.for([
  [['--temporal', 'SERVER', '--namespace', 'nowhere'], 'has no namespace "nowhere"'],
  [['--temporal', 'CLOSED'], 'temporal server start-dev'],
  [['--temporal', 'SERVER', '--db', 'runs.db'], 'cannot be used with'],
  [['--task-queue', 'orders'], '--task-queue goes with --temporal'],
])('list %j is refused', async ([args, message]) => {
  const places = { SERVER: server.address, CLOSED: `127.0.0.1:${await freePort()}` };
  const result = await unwind(['list', ...args.map((word) => places[word] ?? word)]);
  expect(result).toMatchObject({ exit: 2, stderr: expect.stringContaining(message) });
});

test.for([
  [['backup', 'copy.db'], "the server's own database"],
  [['prune', '--older-than', '1d'], "the namespace's own retention"],
])('%j says that it cannot work here', async ([args, message]) => {
  const result = await unwind([...args, ...server.flags('orders')]);
  expect(result).toMatchObject({ exit: 2, stderr: expect.stringContaining(message) });
});

test("without Temporal's packages, the error has the command that installs them", async () => {
  const { root, path } = scratchFolder(HELLO);
  for (const name of ['dist', 'package.json']) cpSync(join(PROJECT, name), path(name), { recursive: true });
  for (const name of readdirSync(join(PROJECT, 'node_modules')).filter((one) => one !== '@temporalio'))
    symlinkSync(join(PROJECT, 'node_modules', name), path(`node_modules/${name}`));
  const run = (...args) => startNode(['dist/cli/main.js', 'run', 'hello.yaml', ...args], { cwd: root }).result;
  expect((await run()).exit).toBe(0);
  const { exit, stderr } = await run('--temporal', server.address);
  const { peerDependencies } = JSON.parse(readFileSync(path('package.json'), 'utf8'));
  const packages = Object.entries(peerDependencies).filter(([name]) => name.startsWith('@temporalio/'));
  expect(exit).toBe(2);
  expect(stderr).toContain(`npm install ${packages.map((pair) => pair.join('@')).join(' ')}`);
});

/** Stands where Temporal Cloud would: it speaks TLS, and wants an API key. */
async function startGateway({ path }, apiKey) {
  const subject = [
    '-subj',
    '/CN=localhost',
    '-addext',
    'subjectAltName=DNS:localhost',
    '-addext',
    'basicConstraints=CA:FALSE',
  ];
  const files = ['-keyout', path('key.pem'), '-out', path('cert.pem')];
  execFileSync(
    'openssl',
    ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-config', '/dev/null', ...subject, ...files],
    { stdio: 'ignore' },
  );
  const upstream = connect(`http://${server.address}`);
  const gateway = createSecureServer({ key: readFileSync(path('key.pem')), cert: readFileSync(path('cert.pem')) });
  gateway.on('stream', (stream, headers) => {
    stream.on('error', () => {});
    const refusal = { 'content-type': 'application/grpc', 'grpc-status': '16', 'grpc-message': 'no such key' };
    if (headers.authorization !== `Bearer ${apiKey}`) return stream.respond(refusal, { endStream: true });
    const call = stream.pipe(upstream.request({ ...headers, ':scheme': 'http' })).on('error', () => {});
    stream.on('close', () => call.close());
    call.on('response', (reply) => {
      if (stream.closed) return;
      if (reply['grpc-status']) return stream.respond(reply, { endStream: true });
      const trailers = once(call, 'trailers').catch(() => [{}]);
      stream.respond(reply, { waitForTrailers: true });
      call.pipe(stream).on('wantTrailers', async () => stream.sendTrailers((await trailers)[0]));
    });
  });
  await once(gateway.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => (upstream.destroy(), void gateway.close()));
  return `127.0.0.1:${gateway.address().port}`;
}

test("a run goes through TLS with an API key, as Temporal's config file and variables say", async () => {
  const folder = scratchFolder(HELLO);
  const address = await startGateway(folder, 'right');
  const config = `[profile.cloud]\naddress = "${address}"\nnamespace = "shop"\n[profile.cloud.tls]\nserver_name = "localhost"\nserver_ca_cert_path = "cert.pem"`;
  const env = {
    TEMPORAL_CONFIG_FILE: folder.write('temporal.toml', config),
    TEMPORAL_PROFILE: 'cloud',
    TEMPORAL_API_KEY: 'right',
  };
  const run = (...args) =>
    unwind(['run', 'hello.yaml', '--id', 'secure', '--temporal', ...args], { cwd: folder.root, env });
  expect(await run('--api-key', 'wrong')).toMatchObject({
    exit: 2,
    stderr: expect.stringContaining('Check the API key'),
  });
  expect(await run('--tls')).toMatchObject({ exit: 0, stdout: expect.stringContaining('hello') });
  expect(await server.cli('workflow', 'describe', '--workflow-id', 'secure', '--namespace', 'shop')).toContain(
    'COMPLETED',
  );
});

test('a bundle that was built ahead is what runs, and a changed module is bundled again', async () => {
  const module =
    "import { workflow } from 'unwind/workflow';\nimport { word } from './word.ts';\nexport const say = workflow(() => word);";
  const { root: cwd, write } = scratchFolder({ 'say.ts': module, 'word.ts': "export const word = 'old';" });
  const run = (...args) => unwind(['run', 'say.ts', ...server.flags(randomUUID()), ...args], { cwd });
  expect((await unwind(['bundle', 'say.ts', '--out', 'say.bundle'], { cwd })).exit).toBe(0);
  write('word.ts', "export const word = 'new';");
  const results = await Promise.all([run('--bundle', 'say.bundle'), run(), run('--bundle', join(SAMPLES, 'pay.yaml'))]);
  expect(results.map(({ stdout }) => stdout.trim())).toEqual(['"old"', '"new"', '']);
  expect(results[2].stderr).toContain('is not a bundle of Unwind');
});

describe('the codec server', () => {
  const env = { UNWIND_KEYS: KEYS, UNWIND_TOKEN: 'operator' };
  const UI = 'https://temporal.example.com';

  test.for([
    [{ UNWIND_KEYS: KEYS }, [], 'set UNWIND_TOKEN'],
    [env, ['--origin', '*'], 'is not an origin'],
  ])('does not start open', async ([given, args, message]) => {
    const result = await unwind(['codec-server', '--port', '0', ...args], { env: given });
    expect(result).toMatchObject({ exit: 2, stderr: expect.stringContaining(message) });
  });

  test("decodes for Temporal's CLI and a named origin, and only with the token", async () => {
    const replies = sagaReplies({ ship: [permanent('Undeliverable', { detail: 'PLANTED street' })] });
    const world = await server.setUp({ workflows: saga(), replies, codec: aesGcmCodec(KEYS) });
    const run = await world.start({ email: 'PLANTED@example.org' });
    await failureOf(run);
    const port = await freePort();
    const url = `http://127.0.0.1:${port}`;
    await startUnwind(['codec-server', '--port', String(port), '--origin', UI], { env }).printed(/Decoding at/);

    const show = (...args) => server.cli('workflow', 'show', '--workflow-id', run.id, '--detailed', ...args);
    expect(await show()).not.toContain('PLANTED');
    const decoded = await show('--codec-endpoint', url, '--codec-auth', 'Bearer operator');
    for (const text of ['PLANTED@example.org', 'PLANTED street']) expect(decoded).toContain(text);
    const headers = { authorization: 'Bearer other' };
    expect((await fetch(`${url}/decode`, { method: 'POST', headers, body: '{}' })).status).toBe(401);

    const post = (path, body, origin = UI) =>
      fetch(url + path, { method: 'POST', headers: { origin }, body: JSON.stringify(body) });
    const plain = { payloads: [{ metadata: { encoding: btoa('json/plain') }, data: btoa('"text"') }] };
    const encoded = await (await post('/operator/encode', plain)).json();
    expect(atob(encoded.payloads[0].metadata.encoding)).toBe('binary/unwind');
    const reply = await post('/operator/decode', encoded);
    expect([await reply.json(), reply.headers.get('access-control-allow-origin')]).toEqual([plain, UI]);
    const elsewhere = await post('/operator/decode', encoded, 'https://other.example.com');
    expect(elsewhere.headers.get('access-control-allow-origin')).toBeNull();

    const altered = { payloads: [{ ...encoded.payloads[0], data: btoa('altered') }] };
    const refused = [
      post('/decode', encoded),
      post('/other/decode', encoded),
      post('/operator/decode', altered),
      post('/operator/decode', 7),
    ];
    expect((await Promise.all(refused)).map(({ status }) => status)).toEqual([401, 401, 400, 400]);
  });
});
