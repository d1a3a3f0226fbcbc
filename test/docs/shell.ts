import { chmodSync, symlinkSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { expect } from 'vitest';
import { freePort } from '../../scripts/temporal.js';
import { startProgram } from '../support/command.ts';
import { PROJECT, scratchFolder } from '../support/folder.ts';
import { onLoopback } from './pages.ts';

/** A reader's terminal, in a folder with these files, `dist` and `examples`. `unwind` and `programs` are on its PATH. */
export function openShell(files = {}, { programs = [], env = {} } = {}) {
  const folder = scratchFolder({ 'package.json': '{ "type": "module" }', ...files });
  for (const name of ['dist', 'examples']) symlinkSync(join(PROJECT, name), folder.path(name));
  const unwind = folder.write('.bin/unwind', `#!/bin/sh\nexec node '${join(PROJECT, 'dist/cli/main.js')}' "$@"\n`);
  chmodSync(unwind, 0o755);
  const PATH = [...[unwind, process.execPath, ...programs].map(dirname), process.env.PATH].join(delimiter);

  const start = (script, more = {}) =>
    startProgram('bash', ['-e', '-O', 'expand_aliases', '-c', script], {
      cwd: folder.root,
      env: { PATH, no_proxy: '*', ...env, ...more },
    });

  /** Starts one command that lasts. It takes the shell's place, and so gets its signals. */
  async function startLasting(command, ready, more) {
    const running = start(`exec env ${command}`, more);
    await running.printed(ready);
    return { ...running, stop: () => (running.child.kill('SIGINT'), running.result) };
  }

  return {
    ...folder,
    startLasting,

    /** Stops at the first command that fails, and expects that exit status. */
    async paste(script, exit = 0, more = {}) {
      const result = await start(script, more).result;
      expect(result.exit, `${script}\n${result.stdout}\n${result.stderr}`).toBe(exit);
      return result;
    },

    /** Starts an `unwind serve` as it is shown, but on a free port. */
    async serve(shown, more) {
      const port = await freePort();
      const command = shown.includes('--port') ? onLoopback(shown, { 8080: port }) : `${shown.trim()} --port ${port}`;
      return { ...(await startLasting(command, /Serving .* at /, more)), host: `127.0.0.1:${port}` };
    },
  };
}

/** A shop that most pages' commands can work on. */
export const SHOP = {
  'steps.js': `
    import { existsSync } from 'node:fs';
    import { Failure } from 'unwind';
    export const charge = () => ({ paymentId: 'pay-1' });
    export function refund() {
      if (existsSync('frozen')) throw new Failure({ type: 'AccountFrozen', status: 403, retryable: false });
    }
    export function ship({ sku }) {
      if (sku === 'anvil') throw new Failure({ type: 'TooHeavy', status: 422, retryable: false });
      return { shipped: sku };
    }`,
};

export const order = (name = 'order', more = '') => `
document: { dsl: 1.0.3, namespace: shop, name: ${name}, version: 1.0.0, metadata: { onBug: block } }
do:
  - charge: { call: charge, undo: [refund: { call: refund }] }
  - ship: { call: ship, with: '\${ $workflow.input }' }
  ${more}
`;

export const awaiting = (type) => `- wait: { listen: { to: { one: { with: { type: ${type} } } } } }`;
