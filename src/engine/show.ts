import { EngineError } from '../core/engine-error.ts';
import type { Backend } from '../hosts/backend.ts';
import { withLaterUndos } from '../hosts/journal/child-undos.ts';
import type { RunView, ViewDetail } from '../hosts/run-view.ts';

async function withUndosFromAbove(backend: Backend, view: RunView, seen: string[]): Promise<RunView> {
  const { id, parent: parentId, status, undoneBy } = view;
  // A server has done this already. Ids can be used again once their runs are pruned, so parents may go in a circle.
  if (parentId === undefined || status !== 'completed' || undoneBy || seen.includes(parentId)) return view;
  const parent = await backend.show(parentId, 'state').catch((error: unknown) => {
    // A parent that is gone or damaged must not hide its child.
    if (error instanceof EngineError && (error.code === 'not-found' || error.code === 'encoding')) return undefined;
    throw error;
  });
  return parent ? withLaterUndos(view, await withUndosFromAbove(backend, parent, [...seen, id])) : view;
}

/** A run's view. Above the detail `state`, that of a child includes what the runs above it have undone of it. */
export async function show(backend: Backend, id: string, detail: ViewDetail): Promise<RunView> {
  const own = await backend.show(id, detail);
  const view = detail === 'state' ? own : await withUndosFromAbove(backend, own, []);
  if (detail === 'full') return view;
  return { ...view, tasks: [], attempts: [], invocations: [], timeline: detail === 'state' ? [] : view.timeline };
}
