import type { Graph } from '../../dsl/graph/model.ts';

const MOST_PARTS = 800;
const MOST_ROWS_CROSSED = 1200;

/** Whether laying it out is quick. The cost grows faster than the number of rows that its edges cross in all. */
export function isDrawable({ nodes, edges }: Graph): boolean {
  if (nodes.length + edges.length > MOST_PARTS) return false;
  const flow = edges.filter(({ kind }) => kind !== 'undone-by');
  const rows = new Map<string, number>();
  for (const { id } of nodes) {
    const above = flow.filter(({ to }) => to === id).map(({ from }) => rows.get(from) ?? 0);
    rows.set(id, 1 + Math.max(0, ...above));
  }
  return flow.reduce((sum, { from, to }) => sum + Math.abs(rows.get(to)! - rows.get(from)!), 0) <= MOST_ROWS_CROSSED;
}
