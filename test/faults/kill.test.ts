import { readFileSync } from 'node:fs';
import { openEngine } from 'unwind';
import { expect, onTestFinished, test } from 'vitest';
import { startNode } from '../support/command.ts';
import { file } from '../support/engine.ts';
import { scratchFolder } from '../support/folder.ts';

const STEPS = ['reserve', 'charge', 'ship'];

function project(main) {
  const folder = scratchFolder({
    'order.yaml': file(`do: [${STEPS.map((name) => `{ ${name}: { call: act, with: { name: ${name} } } }`)}]`),
    'main.mjs': `
      import { appendFileSync } from 'node:fs';
      import { openEngine } from 'unwind';
      const act = ({ name }, { runId }) => appendFileSync('effects', runId + ' ' + name + '\\n');
      const engine = await openEngine({ db: 'runs.db', workflows: ['order.yaml'], steps: { act } });
      ${main}`,
  });
  return { ...folder, read: (name) => readFileSync(folder.path(name), 'utf8').trim().split('\n') };
}

test('a kill under load loses no accepted run, and repeats no more than the step in flight', async () => {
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
