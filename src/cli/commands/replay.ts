import type { Command } from 'commander';
import { printable } from '../../engine/log.ts';
import type { ReplayResult } from '../../hosts/backend.ts';
import { EXIT } from '../exit.ts';
import { type HostOptions, hostCommand } from '../options.ts';
import { printJson } from '../print.ts';
import { withEngine } from '../session.ts';

interface ReplayFlags extends HostOptions {
  steps?: string;
  finished?: boolean;
  json?: boolean;
}

function replay(workflows: string[], options: ReplayFlags): Promise<void> {
  return withEngine({ ...options, workflows }, {}, async (engine) => {
    const [problems, changed]: [ReplayResult[], ReplayResult[]] = [[], []];
    let checked = 0;
    for await (const result of engine.replay({ finished: options.finished })) {
      checked++;
      const { id, problem, changedInputs } = result;
      if (problem === undefined && !changedInputs) continue;
      (problem === undefined ? changed : problems).push(result);
      const finding =
        problem ?? `this code has other inputs for ${changedInputs!.join(', ')}. The run keeps those that were sent`;
      if (!options.json) console.log(printable(`${id}: ${finding}`));
    }
    const summary = `Runs replayed: ${checked}. Runs that this code would block: ${problems.length}.`;
    if (options.json) printJson({ checked, problems, changed });
    else console.log(changed.length > 0 ? `${summary} Runs whose inputs it would change: ${changed.length}.` : summary);
    process.exitCode = problems.length > 0 ? EXIT.findings : EXIT.ok;
  });
}

export function addReplay(program: Command): void {
  hostCommand(
    program,
    'replay <workflows...>',
    'check new code against the stored runs of its workflows, changing nothing',
  )
    .option('--steps <module>', 'check that the steps which the runs need are still there, too')
    .option('--finished', 'replay finished runs too')
    .option('--json', 'print the result as JSON')
    .action(replay);
}
