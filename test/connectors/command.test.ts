import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { workflowOf } from '../dsl/support.ts';
import { unwind } from '../support/command.ts';
import { scratchFolder } from '../support/folder.ts';
import { asyncApiTask, channelOn, sending, serveSockets } from './asyncapi-support.ts';

/** Runs a task through the command, as if none of the optional packages were installed. */
function runBare(task) {
  const folder = scratchFolder({
    'flow.yaml': workflowOf(`a: ${task}`),
    'hide.mjs': `export const resolve = (name, context, next) =>
      next(name.replace(/^(@grpc|protobufjs|mqtt|@nats-io|amqplib|@modelcontextprotocol|@a2a-js)/, '$1-absent'), context);`,
    'setup.mjs': `(await import('node:module')).register('./hide.mjs', import.meta.url);`,
  });
  const env = { NODE_OPTIONS: `--import ${pathToFileURL(folder.path('setup.mjs'))}` };
  return unwind(['run', 'flow.yaml'], { cwd: folder.root, env });
}

test('a call whose package is missing gives the command that installs it', async () => {
  const results = await Promise.all([
    runBare('{ call: grpc, with: { proto: { endpoint: a.proto }, service: { name: A, host: localhost }, method: B } }'),
    runBare(asyncApiTask({ ...channelOn({ host: '127.0.0.1:1', protocol: 'mqtt' }, 'a'), message: {} })),
  ]);
  expect(results).toMatchObject([
    { exit: 1, stdout: expect.stringContaining('npm install @grpc/grpc-js@1 protobufjs@8') },
    { exit: 1, stdout: expect.stringContaining('npm install mqtt@5') },
  ]);
});

test('a subscription over WebSocket needs none of them, and lets the command end', async () => {
  const { exit, stdout } = await runBare((await serveSockets(sending(1))).task({ consume: { amount: 1 } }));
  expect([exit, JSON.parse(stdout)]).toEqual([0, [{ payload: 1, headers: {} }]]);
});
