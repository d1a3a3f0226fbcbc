import { EngineError } from '../core/engine-error.ts';
import { bodyOf, optionsOf, originIn } from './define.ts';

/** A workflow under one of the names that it was loaded with. */
export interface Named {
  name: string;
  /** What `workflow()` returned. Absent for a workflow file. */
  value?: object;
  /** Set if it was loaded by its path, in which case the application may have a copy of its own. */
  file?: string;
}

function matchesOf(value: unknown, loaded: Named[]): Named[] {
  const same = loaded.filter((one) => one.value === value);
  const origin = originIn(value);
  if (same.length > 0 || origin === undefined) return same;
  return loaded.filter((one) => one.file !== undefined && originIn(one.value) === origin);
}

/** The name of a workflow that is given by its name or as a value. It never guesses between two workflows. */
export function nameOf(workflow: unknown, loaded: () => Iterable<Named>): string {
  if (typeof workflow === 'string') return workflow;
  if (!bodyOf(workflow))
    throw new EngineError(
      'invalid',
      `a workflow is given by its name or as what workflow() returned, and not as ${workflow === null ? 'null' : typeof workflow}`,
    );
  const { name } = optionsOf(workflow);
  if (name !== undefined) return name;
  const names = matchesOf(workflow, [...loaded()]).map((one) => one.name);
  if (names.length === 1) return names[0]!;
  if (names.length > 1)
    throw new EngineError(
      'invalid',
      `this workflow is loaded as ${names.sort().join(' and as ')}: give one of those names in place of the value`,
    );
  throw new EngineError(
    'not-found',
    'this workflow is not among those that were loaded: export it, and add its module to `workflows`. ' +
      'If it is a compiled or bundled copy of one that is loaded, give it the option `name`',
  );
}
