import type { Program } from '../core/run.ts';
import { compilePinned } from './compile/workflow.ts';
import type { Definition, Pinned } from './definition.ts';
import { runUndo } from './interpret/workflow.ts';

const MOST_COMPILED = 200;
const compiled = new Map<string, Definition>();

/** Compiles a stored definition, once for all the runs that are pinned to it. */
export function definitionOf(hash: string, pinned: Pinned): Definition {
  const definition = compiled.get(hash) ?? compilePinned(pinned);
  compiled.set(hash, definition);
  if (compiled.size > MOST_COMPILED) compiled.delete(compiled.keys().next().value!);
  return definition;
}

/** Runs an undo that a child handed over, from the child's own file. Any parent needs this, in either language. */
export const undoForChild: Program['undoTask'] = async (run, place, work, facts) => {
  const hash = work.origin!.info.definition!;
  const pinned = (await run.host.lookUp(`${place.position}:definition`, { kind: 'definition', hash })) as Pinned;
  return runUndo(definitionOf(hash, pinned), run, place, work, facts);
};

export const programOf = (definition: Definition): Program => ({
  main: (run, place) => definition.main(run, place),
  undoTask: (run, place, work, facts) =>
    work.origin ? undoForChild(run, place, work, facts) : runUndo(definition, run, place, work, facts),
});
