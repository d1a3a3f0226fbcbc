import { END, type Graph, type GraphEdge, type GraphNode, START } from '../../dsl/graph/model.ts';
import { type RunView, taskName } from '../../hosts/run-view.ts';
import type { TimelineEntry } from '../run/entries.ts';

/** In TypeScript one step can undo several others, and is drawn once for each. A file's pointers are distinct already. */
export const nodeIdOf = (entry: TimelineEntry): string | undefined =>
  entry.attempt && entry.undoes !== undefined && !entry.attempt.task.startsWith('/')
    ? `${entry.undoes}/undo/${entry.attempt.task}`
    : entry.task;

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

/** The graph of a run that has no file to draw: a node for each step that it has called, however often. */
export function graphOfHistory({ status, pending }: RunView, entries: TimelineEntry[]): Graph {
  const nodes = new Map<string, GraphNode>([[START.id, START]]);
  const edges = new Map<string, GraphEdge>();
  const connect = (from: string, to: string, kind: GraphEdge['kind']) =>
    from !== to && edges.set(JSON.stringify([from, to]), { from, to, kind });
  const draw = (id: string, task: string, undoes?: string) =>
    nodes.has(id) || nodes.set(id, { id, name: taskName(task), kind: 'step', detail: '', undoes });

  const calls: Call[] = [];
  const lastCalls = new Map<string, Call>();
  let lastUndo: string | undefined;
  for (const entry of entries) {
    if (!entry.attempt) continue;
    const { attempt, undoes } = entry;
    const id = nodeIdOf(entry)!;
    if (undoes !== undefined) {
      draw(undoes, undoes);
      if (lastUndo === undefined || nodes.get(lastUndo)!.undoes !== undoes) connect(undoes, id, 'undone-by');
      // An undo that is retried gets no second edge.
      if (lastUndo !== undefined && !nodes.has(id)) connect(lastUndo, id, 'undo');
      lastUndo = id;
    } else {
      const end = Date.parse(attempt.endedAt ?? '') || Infinity;
      if (attempt.attempt > 1 && lastCalls.has(id)) lastCalls.get(id)!.end = end;
      else lastCalls.set(id, calls[calls.push({ id, start: Date.parse(attempt.startedAt), end }) - 1]!);
    }
    draw(id, attempt.task, undoes);
  }
  for (const { task } of pending.filter(({ attempt, undo }) => attempt === 0 && !undo)) {
    draw(task, task);
    calls.push({ id: task, start: Number.MAX_VALUE, end: Infinity });
  }
  for (const [from, to] of orderOf(calls, status === 'completed')) connect(from, to, 'forward');
  if (status === 'completed') nodes.set(END.id, END);
  const forward = [...nodes.values()].filter(({ undoes }) => undoes === undefined);
  const undos = [...nodes.values()].filter(({ undoes }) => undoes !== undefined);
  return { nodes: [...forward, ...undos.reverse()], edges: [...edges.values()] };
}
