import { cpSync, readFileSync, symlinkSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { openEngine } from 'unwind';
import { describe, expect, onTestFinished, test } from 'vitest';
import { findProgram } from '../../scripts/programs.js';
import { startNode, startProgram } from '../support/command.ts';
import { file } from '../support/engine.ts';
import { PROJECT, scratchFolder } from '../support/folder.ts';

const STEPS = ['reserve', 'charge', 'ship'];
const storage = (name) => JSON.stringify(pathToFileURL(join(PROJECT, 'dist/hosts/embedded/storage', name)));

/** `main` runs once the engine gives every commit to its second thread. */
function project(main) {
  const folder = scratchFolder({
    'order.yaml': file(`do: [${STEPS.map((name) => `{ ${name}: { call: act, with: { name: ${name} } } }`)}]`),
    'idle.yaml': file('do: [{ nothing: { set: { a: 1 } } }]', { name: 'idle' }),
    'main.mjs': `
      import { appendFileSync } from 'node:fs';
      import { openEngine } from 'unwind';
      import { Offload } from ${storage('offload.js')};
      import { Pressure } from ${storage('pressure.js')};
      const act = ({ name }, { runId }) => appendFileSync('effects', runId + ' ' + name + '\\n');
      const log = ({ level, message }) => level === 'error' && console.error(message);
      const engine = await openEngine({ db: 'runs.db', workflows: ['order.yaml', 'idle.yaml'], steps: { act }, log });
      const { send } = Offload.prototype;
      let isOnThread = false;
      Pressure.prototype.isHigh = () => true;
      Offload.prototype.send = function (writes) { isOnThread = true; send.call(this, writes); };
      while (!isOnThread) await (await engine.start('idle')).result();
      ${main}`,
  });
  const read = (name) => readFileSync(folder.path(name), 'utf8').trim().split('\n');
  async function traced(...flags) {
    const paths = ['runs.db-wal', 'effects'].flatMap((name) => ['-P', folder.path(name)]);
    const words = ['-f', '-y', '-o', 'trace', ...paths, ...flags, process.execPath, 'main.mjs'];
    return { ...(await startProgram(findProgram('strace'), words, { cwd: folder.root }).result), calls: read('trace') };
  }
  return { ...folder, read, traced };
}

describe.runIf(process.platform === 'linux' && availableParallelism() > 1)('on the second thread', () => {
  test("each step's outcome is written and synced before the next step starts", async () => {
    const { traced } = project("await (await engine.start('test', {}, { id: 'one' })).result(); await engine.close();");
    const { calls } = await traced('-s', '5000', '-e', 'trace=pwrite64,write,fsync,fdatasync');
    const starts = STEPS.map((name) => calls.findIndex((call) => call.includes(`effects>, "one ${name}`)));
    for (const [index, name] of STEPS.entries()) {
      const between = calls.slice(starts[index], starts[index + 1]);
      const written = between.findIndex((call) => call.includes(`[4,\\"/${name}\\",`));
      expect([starts[index], written]).not.toContain(-1);
      const [steps, writer] = [between[0], between[written]].map((call) => parseInt(call));
      expect(writer).not.toBe(steps);
      const isSync = (call) => parseInt(call) === writer && /f(data)?sync.* = 0$/.test(call);
      expect(between.findLastIndex(isSync)).toBeGreaterThan(written);
    }
  });

  test('a package that was upgraded under the process is not loaded, and migrates nothing', async () => {
    const { root, path } = scratchFolder({
      'idle.yaml': file('do: [{ nothing: { set: { a: 1 } } }]'),
      'main.mjs': `
        import { appendFileSync } from 'node:fs';
        import { openEngine } from './copy/dist/index.js';
        import { Pressure } from './copy/dist/hosts/embedded/storage/pressure.js';
        let warning;
        const log = ({ level, message }) => level === 'warn' && (warning = message);
        const engine = await openEngine({ db: 'runs.db', workflows: ['idle.yaml'], log });
        appendFileSync('copy/dist/hosts/embedded/storage/schema.js', 'MIGRATIONS.push("CREATE TABLE newer (a)");');
        Pressure.prototype.isHigh = () => true;
        while (!warning) await (await engine.start('test')).result();
        console.log(warning, await (await engine.start('test')).result());
        await engine.close();`,
    });
    for (const name of ['dist', 'package.json']) cpSync(join(PROJECT, name), path(`copy/${name}`), { recursive: true });
    symlinkSync(join(PROJECT, 'node_modules'), path('copy/node_modules'));
    const { stdout } = await startNode(['main.mjs'], { cwd: root }).result;
    expect(stdout).toMatch(/second thread .* is now installed { a: 1 }/);
    await (await openEngine({ db: path('runs.db') })).close();
  });

  test('a kill loses no accepted run, and repeats no more than the step in flight', async () => {
    const { root, path, read } = project(`
      let next = 0;
      for (let lane = 0; lane < 100; lane++)
        void (async () => {
          for (;;) {
            const run = await engine.start('test', {}, { id: String(next++) });
            appendFileSync('accepted', run.id + '\\n');
            await run.result();
            if (run.id === '500') console.log('busy');
          }
        })();`);
    const busy = startNode(['main.mjs'], { cwd: root });
    await busy.printed(/busy/);
    busy.child.kill('SIGKILL');
    await busy.result;

    const effects = read('effects');
    const act = ({ name }, { runId }) => effects.push(`${runId} ${name}`);
    const engine = await openEngine({ db: path('runs.db'), workflows: [path('order.yaml')], steps: { act } });
    onTestFinished(() => engine.close());
    for (const id of read('accepted')) {
      await engine.run(id).result();
      const steps = effects.filter((effect) => effect.startsWith(`${id} `));
      expect([...new Set(steps)]).toEqual(STEPS.map((name) => `${id} ${name}`));
      expect(steps.length).toBeLessThanOrEqual(STEPS.length + 1);
    }
  });
});
