/** A task, or the start or the end of the workflow. */
export interface GraphNode {
  /** A task's id is what a run's history calls it: its JSON Pointer. */
  id: string;
  name: string;
  /** `start`, `end`, or a kind of task, such as `call`. Whoever draws it must allow for kinds that it does not know. */
  kind: string;
  /** What it does, in a few words. */
  detail: string;
  /** For a task inside an undo: the id of the task being undone. */
  undoes?: string;
  /** It is a point of no return. */
  commit?: boolean;
}

export interface GraphEdge {
  from: string;
  to: string;
  /**
   * `error` leads to a handler, `calls` to a function, and `undone-by` from a task to its undo. `undo` is the way back:
   * the order in which the undos run.
   */
  kind: 'forward' | 'error' | 'calls' | 'undone-by' | 'undo';
  label?: string;
  /**
   * How a run can follow this edge without its history recording a start of `from`: by skipping that task, or when its
   * loop repeats.
   */
  unrecorded?: 'skip' | 'loop';
}

/** Nodes come in the order written, and undos in the order that they are registered. */
export interface Graph {
  nodes: GraphNode[];
  edges: GraphEdge[];
}

export const START: GraphNode = { id: '@start', name: 'start', kind: 'start', detail: '' };
export const END: GraphNode = { id: '@end', name: 'end', kind: 'end', detail: '' };
