import { isObject, type Json, type JsonObject, member } from '../../core/json.ts';
import { pointerPart } from '../compile/list.ts';
import { foreachIn } from '../read/foreach.ts';
import { describeHandler, describeTask, hasKind, kindOf, listAt, mapAt } from './describe.ts';
import { END, type Graph, type GraphEdge, START } from './model.ts';

interface IdentifiedTask {
  id: string;
  name: string;
  task: JsonObject;
}

/** The node that the flow goes to. Undefined if it ends, or returns to a caller. */
type Target = string | undefined;
type Follow = (then?: Json) => Target;
type OutEdge = [to: Target, label?: string, kind?: 'error'];

interface FlowContext {
  /** Where `then: end` leads. */
  end: Target;
  undoes?: string;
}

const identify = (pointer: string, named: [string, Json][]): IdentifiedTask[] =>
  named.map(([name, task], index) => ({ id: `${pointer}/${index}/${pointerPart(name)}`, name, task: mapAt(task) }));
const namedIn = (list: Json | undefined) => listAt(list).flatMap((item) => Object.entries(mapAt(item)));
const tasksIn = (pointer: string, list: Json | undefined) => identify(pointer, namedIn(list));

function handlersOf(id: string, clause: JsonObject, accumulates: boolean) {
  const handling = ['do', 'then', 'export', ...(accumulates ? ['as'] : [])];
  const { one, with: filter = null } = mapAt(clause.errors);
  const handlers: { pointer: string; handler: JsonObject }[] = one
    ? listAt(one).map((handler, index) => ({ pointer: `${id}/catch/errors/one/${index}`, handler: mapAt(handler) }))
    : [{ pointer: `${id}/catch`, handler: { ...clause, with: filter } }];
  // A handler that only retries passes the error on.
  return handlers.filter(({ handler }) => !handler.retry || handling.some((key) => key in handler));
}

class GraphBuilder {
  readonly graph: Graph = { nodes: [START], edges: [] };
  private readonly drawnFunctions = new Set<string>();
  /** The first task of the undo that was registered last. */
  private lastUndo: Target;

  constructor(
    private readonly functions: JsonObject,
    private readonly accumulates: boolean,
  ) {}

  connect(from: string, to: Target, kind: GraphEdge['kind'], more?: Pick<GraphEdge, 'label' | 'unrecorded'>): void {
    if (to !== undefined) this.graph.edges.push({ from, to, kind, ...more });
  }

  /** Adds a list of tasks, and returns its entry node. */
  list(tasks: IdentifiedTask[], next: Target, around: FlowContext): Target {
    const byName = new Map(tasks.toReversed().map(({ name, id }) => [name, id]));
    tasks.forEach((identified, index) => {
      const follow = (then: Json = 'continue'): Target => {
        if (then === 'continue') return tasks[index + 1]?.id ?? next;
        return then === 'exit' ? next : then === 'end' ? around.end : byName.get(then as string);
      };
      this.task(identified, follow, around);
    });
    return tasks[0]?.id ?? next;
  }

  private task(identified: IdentifiedTask, follow: Follow, around: FlowContext): void {
    const { id, name, task } = identified;
    const { undoes } = around;
    const kind = kindOf(task);
    const commit = task.commit === true;
    this.graph.nodes.push({
      id,
      name,
      kind,
      detail: describeTask(kind, task),
      ...(undoes !== undefined && { undoes }),
      ...(commit && { commit }),
    });
    const undoBefore = this.lastUndo;
    const isUndoneLast = mapAt(task.undo).after === 'attempt';
    if (isUndoneLast) this.undo(identified);
    const outEdges = this.outEdges(kind, identified, follow, around);
    if ('if' in task && !outEdges.some(([to]) => to === follow())) outEdges.push([follow(), 'skipped']);
    for (const [to, label, edgeKind = 'forward'] of outEdges) {
      const isLoop = kind === 'for' || foreachIn(task) !== undefined;
      const unrecorded = 'if' in task && to === follow() ? 'skip' : isLoop ? 'loop' : undefined;
      this.connect(id, to, undoes === undefined ? edgeKind : 'undo', { label, unrecorded });
    }
    if (kind === 'call') this.callFunction(id, task.call as string, around);
    if (!isUndoneLast) this.undo(identified);
    if (task.final === true && this.lastUndo !== undefined) this.lastUndo = undoBefore;
    if (commit) this.lastUndo = undefined;
  }

  /** Draws the tasks inside a task, and gives the edges that leave it. */
  private outEdges(kind: string, { id, name, task }: IdentifiedTask, follow: Follow, around: FlowContext): OutEdge[] {
    const after = follow(task.then);
    const draw = (tasks: IdentifiedTask[], next: Target) => this.list(tasks, next, around);
    const loop = (tasks: IdentifiedTask[]): OutEdge[] => [
      [draw(tasks, id), 'each'],
      [after, 'done'],
    ];
    switch (kind) {
      case 'raise':
        return [];
      case 'do':
        return [[draw(tasksIn(`${id}/do`, task.do), after)]];
      case 'for':
        return loop(tasksIn(`${id}/do`, task.do));
      case 'fork': {
        const branches = tasksIn(`${id}/fork/branches`, mapAt(task.fork).branches);
        return branches.length === 0 ? [[after]] : branches.map((branch) => [draw([branch], after)]);
      }
      case 'switch': {
        const cases = namedIn(task.switch);
        const outEdges = cases.map(([label, written]): OutEdge => [follow(mapAt(written).then), label]);
        return cases.every(([, written]) => 'when' in mapAt(written)) ? [...outEdges, [after, 'otherwise']] : outEdges;
      }
      case 'try': {
        const body = identify(`${id}/try`, isObject(task.try) ? [[name, task.try]] : namedIn(task.try));
        return [
          [draw(body, after)],
          ...handlersOf(id, mapAt(task.catch), this.accumulates).map(({ pointer, handler }): OutEdge => {
            const next = handler.rethrow ? undefined : follow(handler.then ?? task.then);
            return [draw(tasksIn(`${pointer}/do`, handler.do), next), describeHandler(handler), 'error'];
          }),
        ];
      }
      default: {
        const foreach = foreachIn(task);
        return foreach ? loop(tasksIn(`${id}/${foreach.keys.join('/')}/do`, foreach.written.do)) : [[after]];
      }
    }
  }

  /** A function is drawn once, since a run's history names its tasks the same for every caller. */
  private callFunction(caller: string, name: string, { undoes }: FlowContext): void {
    const task = member(this.functions, name);
    // The forward path may call the same function, so the undo path only names it.
    if (!isObject(task) || undoes !== undefined) return;
    const id = `/use/functions/${pointerPart(name)}`;
    this.connect(caller, id, 'calls');
    if (this.drawnFunctions.has(id)) return;
    this.drawnFunctions.add(id);
    this.list([{ id, name, task }], undefined, { end: END.id });
  }

  /** Drawn once and apart, since it may apply to any task. */
  extension({ id, name, task: extension }: IdentifiedTask): void {
    this.graph.nodes.push({ id, name, kind: 'extension', detail: `extends ${extension.extend as string}` });
    for (const label of ['before', 'after'])
      this.connect(id, this.list(tasksIn(`${id}/${label}`, extension[label]), undefined, { end: END.id }), 'calls', {
        label,
      });
  }

  private undo({ id, task: { undo } }: IdentifiedTask): void {
    const tasks = isObject(undo) ? tasksIn(`${id}/undo/do`, undo.do) : tasksIn(`${id}/undo`, undo);
    if (tasks.length === 0) return;
    this.lastUndo = this.list(tasks, this.lastUndo, { end: this.lastUndo, undoes: id });
    this.connect(id, this.lastUndo, 'undone-by');
  }
}

/** The graph of a workflow file that has been checked. */
export function graphOf(source: Json): Graph {
  const file = mapAt(source);
  const accumulates = !file.document || mapAt(mapAt(file.document).metadata).dataFlow === 'accumulate';
  const builder = new GraphBuilder(mapAt(mapAt(file.use).functions), accumulates);
  const bare = () => Object.entries(file).filter(([, value]) => hasKind(mapAt(value)));
  const tasks = identify('/do', 'do' in file ? namedIn(file.do) : bare());
  builder.connect(START.id, builder.list(tasks, END.id, { end: END.id }), 'forward');
  for (const extension of tasksIn('/use/extensions', mapAt(file.use).extensions)) builder.extension(extension);
  const { nodes, edges } = builder.graph;
  const order = new Map(nodes.map(({ id }, index) => [id, index]));
  edges.sort((one, other) => order.get(one.from)! - order.get(other.from)!);
  return { nodes: edges.some(({ to }) => to === END.id) ? [...nodes, END] : nodes, edges };
}
