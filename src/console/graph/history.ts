import { END, type Graph, type GraphEdge, type GraphNode, START } from '../../dsl/graph/model.ts';
import { type CallView, type RunView, taskName } from '../../hosts/run-view.ts';
import { nodeIdOf } from '../run/entries.ts';

interface Call {
  id: string;
  start: number;
  end: number;
}

/**
 * Infers edges from the calls' times. A call follows the latest calls that had ended when it began. Calls that overlap
 * are drawn side by side.
 */
function orderOf(calls: Call[], isComplete: boolean): [from: string, to: string][] {
  const pairs: [string, string][] = [];
  const frontier = new Set([START.id]);
  let open: (Call & { after: string[] })[] = [];
  for (const call of [...calls, ...(isComplete ? [{ id: END.id, start: Infinity, end: Infinity }] : [])]) {
    const ended = open.filter(({ end }) => end <= call.start);
    open = open.filter(({ end }) => end > call.start);
    for (const { after } of ended) for (const id of after) frontier.delete(id);
    for (const { id } of ended) frontier.add(id);
    for (const from of frontier) pairs.push([from, call.id]);
    open.push({ ...call, after: [...frontier] });
  }
  return pairs;
}

/** The graph of a run that has no file to draw: a node for each step or child that it has called, however often. */
export function graphOfHistory({ status, invocations }: RunView): Graph {
  const nodes = new Map<string, GraphNode>([[START.id, START]]);
  const edges = new Map<string, GraphEdge>();
  const connect = (from: string, to: string, kind: GraphEdge['kind']) =>
    from !== to && edges.set(JSON.stringify([from, to]), { from, to, kind });
  const draw = (id: string, { kind, task }: Pick<CallView, 'kind' | 'task'>, undoes?: string) =>
    nodes.has(id) ||
    nodes.set(id, { id, name: taskName(task), kind, detail: kind === 'child' ? 'child run' : '', undoes });

  const calls: Call[] = [];
  let lastUndo: string | undefined;
  for (const call of invocations) {
    const id = nodeIdOf(call);
    if (call.undoes === undefined) {
      draw(id, call);
      const [start, end] = [Date.parse(call.startedAt), Date.parse(call.endedAt ?? '') || Infinity];
      if (call.kind !== 'task') calls.push({ id, start, end });
      continue;
    }
    const subject = { kind: call.child === undefined ? 'step' : 'child', task: call.undoes } as const;
    const undone = nodeIdOf(subject);
    draw(undone, subject);
    if (lastUndo === undefined || nodes.get(lastUndo)!.undoes !== undone) connect(undone, id, 'undone-by');
    if (lastUndo !== undefined) connect(lastUndo, id, 'undo');
    draw(id, call, undone);
    lastUndo = id;
  }
  calls.sort((one, other) => one.start - other.start);
  for (const [from, to] of orderOf(calls, status === 'completed')) connect(from, to, 'forward');
  if (status === 'completed') nodes.set(END.id, END);
  const forward = [...nodes.values()].filter(({ undoes }) => undoes === undefined);
  const undos = [...nodes.values()].filter(({ undoes }) => undoes !== undefined);
  return { nodes: [...forward, ...undos.reverse()], edges: [...edges.values()] };
}
