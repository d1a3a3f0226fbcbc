import type { Command } from 'commander';
import { EngineError } from '../../core/engine-error.ts';
import { graphOf } from '../../dsl/graph/file.ts';
import { toMermaid } from '../../dsl/graph/mermaid.ts';
import { isModule, loadFile } from '../../engine/load.ts';

async function printGraph(file: string): Promise<void> {
  const pinned = isModule(file) ? undefined : (await loadFile(file, undefined, { offline: true })).workflows[0]?.pinned;
  if (!pinned) {
    const reason = 'which has no graph until it runs: the console draws each of its runs';
    throw new EngineError('invalid', `${file} is code, ${reason}`);
  }
  console.log(toMermaid(graphOf(pinned.definition.settings.pinned.source)));
}

export function addGraph(program: Command): void {
  program
    .command('graph <file>')
    .description('print a workflow file as a Mermaid flowchart, with its undo path')
    .action(printGraph);
}
