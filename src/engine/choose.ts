import { basename, extname, resolve } from 'node:path';
import { EngineError } from '../core/engine-error.ts';
import { suggestion } from '../core/suggest.ts';
import type { Loaded, WorkflowSource } from './load.ts';

/** The name of the workflow to run: the wanted one, or the only one in the source, or the one named like the file. */
export function chooseWorkflow({ workflows }: Loaded, source: WorkflowSource, wanted: string | undefined): string {
  const isFile = typeof source === 'string';
  const names = workflows
    .filter(({ file, name }) => (isFile ? file === resolve(source) : name in source))
    .map(({ name }) => name);
  const what = isFile ? source : 'the module';
  if (names.length === 0)
    throw new EngineError('invalid', `${what} is a folder: name the file to run, and give the folder as --workflows`);
  const name = wanted ?? (names.length === 1 ? names[0]! : basename(what, extname(what)));
  if (names.includes(name)) return name;
  throw new EngineError(
    'invalid',
    wanted
      ? `${what} has no workflow ${JSON.stringify(wanted)}${suggestion(wanted, names)}`
      : `${what} has several workflows, so choose one with ${isFile ? '--workflow' : '`workflow`'}: ${names.join(', ')}`,
  );
}
