import { END, type Graph, type GraphEdge, type GraphNode, START } from '../../dsl/graph/model.ts';
import { type RunView, taskName } from '../../hosts/run-view.ts';
import type { Moment } from '../run/story.ts';

/** In TypeScript one step can undo several others, and is drawn once for each. A file's pointers are distinct already. */
export const nodeIdOf = (moment: Moment): string | undefined =>
  moment.attempt && moment.undoes !== undefined && !moment.attempt.task.startsWith('/')
    ? `${moment.undoes}/undo/${moment.attempt.task}`
    : moment.task;

interface Call {
  id: string;
  start: number;
  end: number;
}

/** A call follows those that had ended when it began, unless a later one of them did. Calls that overlap are side by side. */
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
export function graphOfHistory({ status, pending }: RunView, story: Moment[]): Graph {
  const nodes = new Map<string, GraphNode>([[START.id, START]]);
  const edges = new Map<string, GraphEdge>();
  const connect = (from: string, to: string, kind: GraphEdge['kind']) =>
    from !== to && edges.set(JSON.stringify([from, to]), { from, to, kind });
  const draw = (id: string, task: string, undoes?: string) =>
    nodes.has(id) || nodes.set(id, { id, name: taskName(task), kind: 'step', detail: '', undoes });

  const calls: Call[] = [];
  const lastCalls = new Map<string, Call>();
  let lastUndo: string | undefined;
  for (const moment of story) {
    if (!moment.attempt) continue;
    const { attempt, undoes } = moment;
    const id = nodeIdOf(moment)!;
    if (undoes !== undefined) {
      draw(undoes, undoes);
      if (lastUndo === undefined || nodes.get(lastUndo)!.undoes !== undoes) connect(undoes, id, 'undone-by');
      // An undo that is run again is no further step on the way back.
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
