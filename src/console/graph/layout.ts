import { Graph as Dagre, type EdgeLabel, type GraphLabel, layout, type NodeLabel, type Point } from '@dagrejs/dagre';
import type { Graph, GraphEdge, GraphNode } from '../../dsl/graph/model.ts';

// The forward path runs down the left. Undos run one at a time, so they form one lane that runs up the right.

/** `x` and `y` are its centre. */
export interface Box extends Point {
  width: number;
  height: number;
}

export interface EdgeRoute {
  points: Point[];
  label?: Point;
}

export interface Layout {
  boxes: Map<string, Box>;
  routes: Map<GraphEdge, EdgeRoute>;
  width: number;
  height: number;
}

const TASK = { width: 176, height: 48 };
const TERMINAL = { width: 64, height: 24 };
const GAP = 28;
const LANE_GAP = 56;
export const LONGEST_LABEL = 22;

function arrange(nodes: GraphNode[], edges: GraphEdge[], rankdir: 'TB' | 'BT'): Layout {
  const dagre = new Dagre<GraphLabel, NodeLabel, EdgeLabel>({ multigraph: true });
  dagre.setGraph({ rankdir, nodesep: 16, edgesep: 16, ranksep: GAP });
  for (const { id, kind } of nodes) dagre.setNode(id, { ...(kind === 'start' || kind === 'end' ? TERMINAL : TASK) });
  // Reversed, dagre puts branches from left to right as they are written.
  const inner = edges.filter(({ from, to }) => dagre.hasNode(from) && dagre.hasNode(to)).reverse();
  inner.forEach(({ from, to, label }, index) => {
    const size = label === undefined ? {} : { width: 6.5 * Math.min(label.length, LONGEST_LABEL), height: 14 };
    dagre.setEdge(from, to, { ...size, labelpos: 'c' }, String(index));
  });
  // Edges that are not drawn put what follows a loop below its body, and not beside it.
  const order = new Map(nodes.map(({ id }, index) => [id, index]));
  for (const done of inner.filter(
    ({ from, to, label, unrecorded }) => unrecorded && label === 'done' && order.get(to)! > order.get(from)!,
  ))
    for (const { from, to } of inner)
      if (to === done.from && from.startsWith(`${to}/`)) dagre.setEdge(from, done.to, {}, 'below');
  layout(dagre);
  const routes = inner.map((edge, index): [GraphEdge, EdgeRoute] => {
    const { points = [], x, y } = dagre.edge(edge.from, edge.to, String(index));
    return [edge, { points, label: x === undefined || y === undefined ? undefined : { x, y } }];
  });
  const { width = 0, height = 0 } = dagre.graph();
  return { boxes: new Map(nodes.map(({ id }) => [id, dagre.node(id) as Box])), routes: new Map(routes), width, height };
}

function placeInto(whole: Layout, part: Layout, left: number, top: number): void {
  const moved = <Thing extends Point>(thing: Thing) => ({ ...thing, x: thing.x + left, y: thing.y + top });
  for (const [id, box] of part.boxes) whole.boxes.set(id, moved(box));
  for (const [edge, { points, label }] of part.routes)
    whole.routes.set(edge, { points: points.map(moved), label: label && moved(label) });
  whole.width = Math.max(whole.width, left + part.width);
  whole.height = Math.max(whole.height, top + part.height);
}

/** The route from a task to its undo in the undo lane. It passes below any task in between. */
function across(from: Box, to: Box, boxes: Box[], lane: number): Point[] {
  const right = from.x + from.width / 2;
  const bottom = from.y + from.height / 2;
  const between = boxes.filter(({ x, y }) => y === from.y && x > from.x && x < lane).length;
  const y = between === 0 ? from.y : bottom + Math.min(4 * between + 2, GAP - 4);
  const leaving =
    between === 0
      ? [{ x: right, y }]
      : [
          { x: right - 12, y: bottom },
          { x: right - 12, y },
        ];
  return [...leaving, { x: lane - LANE_GAP + 8, y }, { x: lane - 10, y: to.y }, { x: to.x - to.width / 2, y: to.y }];
}

/** From one undo to the next. It goes round by `side` if it leads down, as in a loop, or would pass under another. */
function along(from: Box, to: Box, boxes: Box[], side: number): Point[] {
  if (from.y > to.y && !boxes.some(({ x, y }) => x === from.x && y < from.y && y > to.y))
    return [
      { x: from.x, y: from.y - from.height / 2 },
      { x: to.x, y: to.y + to.height / 2 },
    ];
  return [
    { x: from.x + from.width / 2, y: from.y + 8 },
    { x: side, y: from.y + 8 },
    { x: side, y: to.y - 8 },
    { x: to.x + to.width / 2, y: to.y - 8 },
  ];
}

export function layOut({ nodes, edges }: Graph): Layout {
  const whole = arrange(
    nodes.filter(({ undoes }) => undoes === undefined),
    edges,
    'TB',
  );
  const lane = whole.width + LANE_GAP;
  let free = 0;
  for (const task of new Set(nodes.flatMap(({ undoes }) => undoes ?? []))) {
    const undo = arrange(
      nodes.filter(({ undoes }) => undoes === task),
      edges,
      'BT',
    );
    const top = Math.max(free, whole.boxes.get(task)!.y + TASK.height / 2 - undo.height);
    placeInto(whole, undo, lane, top);
    free = top + undo.height + GAP;
  }
  const boxes = [...whole.boxes.values()];
  const side = whole.width + GAP / 2;
  for (const edge of edges.filter((one) => !whole.routes.has(one))) {
    const [from, to] = [whole.boxes.get(edge.from)!, whole.boxes.get(edge.to)!];
    const points = edge.kind === 'undone-by' ? across(from, to, boxes, lane) : along(from, to, boxes, side);
    whole.routes.set(edge, { points });
    whole.width = Math.max(whole.width, ...points.map(({ x }) => x));
  }
  return whole;
}
