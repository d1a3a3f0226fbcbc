import { z } from 'zod';
import { optionalMilliseconds } from '../../core/policy.ts';
import type { UndoPlan } from '../../core/state.ts';
import { compileTimed, type Value } from './expression.ts';
import { compileList } from './list.ts';
import { duration, fields, list } from './shapes.ts';
import type { Site } from './site.ts';

export const undoShape = z.lazy(() =>
  fields({
    do: list,
    after: z.enum(['success', 'attempt']).optional(),
    settle: duration.optional(),
    onFailure: z.enum(['continue', 'block']).optional(),
  }),
);

/** Inside an undo, a point of no return would discard the undos that are still to run. */
export function notePointOfNoReturn(site: Site): void {
  const { inUndo, inFunction } = site.around;
  if (inUndo) site.refuse('an undo cannot hold a point of no return', true);
  if (inFunction) site.file.committing.add(inFunction);
}

/** The plan names its tasks by the pointer of the task that they undo, and so is plain data. */
export function compileUndo(outer: Site, pointer: string, written: unknown): Value<UndoPlan> {
  if (outer.around.inUndo) outer.refuse('an undo cannot itself be undone', true);
  const site = outer.binding('undo').within({ inUndo: true });
  const isList = Array.isArray(written);
  const undo = site.check(undoShape, isList ? { do: written } : written);
  if (undo.settle !== undefined && undo.after !== 'attempt') {
    site.at('settle').refuse('`settle` needs `after: attempt`: no other undo runs when the outcome is unknown', true);
  }
  const tasks = isList
    ? compileList(site, `${pointer}/undo`, undo.do)
    : compileList(site.at('do'), `${pointer}/undo/do`, undo.do);
  site.file.undos.set(pointer, tasks);
  const settle = compileTimed(outer.at('settle'), undo.settle, optionalMilliseconds);
  const afterAttempt = undo.after === 'attempt';
  const blocks = undo.onFailure === 'block';
  return (data, task) => ({
    work: { pointer, variables: task.context.variables },
    afterAttempt,
    blocks,
    settle: settle(data, task),
  });
}
