import { loadFile } from '../../../src/engine/load.ts';
import { numbered } from './generate.ts';
import { checkGuarantees, checkSameEnd } from './guarantees.ts';
import { Trial } from './trial.ts';
import { asFile } from './write.ts';

/** Runs a scenario whole, and then once for each instant just before and just after a write. */
export async function crashEverywhere(scenario, folder, onTrial = () => {}) {
  const { plan, nodes } = numbered(scenario.plan);
  const isFile = scenario.language === 'file';
  const file = isFile ? (await loadFile(folder.write('main.json', asFile(plan)))).workflows : undefined;
  const uncrashed = await new Trial(scenario, { plan, nodes, file }).run();
  checkGuarantees(uncrashed);
  for (let edge = 0; edge < uncrashed.lives[0].edges; edge++) {
    try {
      const trial = await new Trial(scenario, { plan, nodes, file }).run(edge);
      checkGuarantees(trial);
      checkSameEnd(trial, uncrashed);
      onTrial(trial);
    } catch (cause) {
      throw new Error(`${cause.message}, with a crash just ${edge % 2 ? 'after' : 'before'} write ${(edge >> 1) + 1}`, {
        cause,
      });
    }
  }
}
