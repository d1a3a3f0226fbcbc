// check-package.js runs this against the installed package, and in the bundles.
import assert from 'node:assert/strict';
import { openEngine } from 'unwind';
import { createHandler } from 'unwind/server';

export async function checkConsole() {
  const engine = await openEngine({ db: ':memory:' });
  const handler = createHandler(engine, { path: '/ops', authorize: () => ({ access: 'read' }) });
  async function read(link) {
    const response = await handler(new Request(new URL(link, 'http://localhost/ops')));
    assert.equal(response.status, 200, link);
    return response.text();
  }
  const [, script] = /<script.* src="(.+?)"/.exec(await read('/ops'));
  assert.match(await read(script), /Attention/);
  assert.equal(await read('/ops/api/runs'), '{"runs":[]}');
  assert.match(await read('/ops/metrics'), /unwind_store_usable 1/);
  await engine.close();
}
