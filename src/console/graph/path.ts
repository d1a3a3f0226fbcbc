import { END, type Graph, type GraphEdge, START } from '../../dsl/graph/model.ts';
import type { RunView } from '../../hosts/run-view.ts';
import { ownTasksOf } from '../run/entries.ts';
import type { Mark } from './marks.ts';

const isHandled = (message: string) => message.startsWith('caught ') && !/; retrying in \S+$/.test(message);

/** The edges of a file's graph that a run has taken, worked out from the order in which it entered its tasks. */
export function pathOf({ nodes, edges }: Graph, view: RunView, marks: Map<string, Mark>): Set<GraphEdge> {
  const caught = new Set(view.timeline.filter(({ message }) => isHandled(message)).map(({ task }) => task));
  const into = new Map(nodes.map(({ id }): [string, GraphEdge[]] => [id, []]));
  for (const edge of edges) if (edge.kind !== 'error' || caught.has(edge.from)) into.get(edge.to)?.push(edge);
  const lastEntry = new Map([[START.id, 0]]);
  const taken = new Set<GraphEdge>();

  /** The paths to `id` from a task that was entered. They may pass through tasks that leave no record. */
  function pathsTo(id: string, seen: Set<string>): GraphEdge[][] {
    return (into.get(id) ?? []).flatMap((edge) => {
      const { from, kind, label, unrecorded } = edge;
      const isLeft = lastEntry.has(from) && label !== 'skipped' && (kind !== 'forward' || !marks.get(from)?.isDeadEnd);
      const isPassable = unrecorded === 'skip' || (unrecorded === 'loop' && lastEntry.has(from));
      const longer = isPassable && !seen.has(from) ? pathsTo(from, seen.add(from)) : [];
      return [...(isLeft ? [[]] : []), ...longer].map((path) => [...path, edge]);
    });
  }

  /** The fork branch that a task is in. Every branch's path is taken, whichever was entered last. */
  const branchOf = (id: string) => /^.*\/fork\/branches\/\d+/.exec(id)?.[0];
  const entered = ownTasksOf(view).map(({ task }) => task);
  // A bug is recorded in place of the entry into its task.
  const last = view.status === 'completed' ? END.id : view.bug?.error.instance;
  if (last !== undefined && last !== entered.at(-1)) entered.push(last);
  entered.forEach((id, index) => {
    const paths = pathsTo(id, new Set());
    for (const path of paths) {
      const from = path[0]!.from;
      const rivals = paths.filter(
        ([first]) => branchOf(first!.from) === branchOf(from) && lastEntry.get(first!.from)! >= lastEntry.get(from)!,
      );
      // If two paths would leave the same history, only their common edges are certain.
      for (const edge of path) if (rivals.every((rival) => rival.includes(edge))) taken.add(edge);
    }
    lastEntry.set(id, index + 1);
  });
  for (const edge of edges) {
    const isAside = edge.kind === 'undone-by' || edge.kind === 'calls';
    // A function's own task leaves no record either.
    if ((isAside || !lastEntry.has(edge.from)) && marks.has(edge.from) && marks.has(edge.to)) taken.add(edge);
  }
  return taken;
}
