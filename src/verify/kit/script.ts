import { toProblem } from '../../core/failure.ts';
import type { StepRequest } from '../../core/host.ts';
import type { Json } from '../../core/json.ts';
import type { Problem } from '../../core/problem.ts';
import { taskName } from '../../hosts/run-view.ts';
import { libraryErrors } from '../../steps/library-errors.ts';
import type { Reply, ReplyContext } from './replies.ts';

/** One attempt of a step or an undo. It has neither `output` nor `error` while it is in flight, or if a crash cut it off. */
export interface Call {
  step: string;
  /** The name of the task in a workflow file, or else the step's. */
  task: string;
  input: Json;
  idempotencyKey: string;
  attempt: number;
  undo: boolean;
  runId: string;
  /** When it started, in ISO 8601. */
  at: string;
  output?: unknown;
  error?: Problem;
}

/** By the name of a task or a step. A list is given in order, and its last item repeats. */
export type Replies = Record<string, Reply | readonly Reply[]>;

/**
 * A test's scripted replies, and the record of the calls made. It survives a simulated crash, as real services would.
 */
export class Script {
  readonly calls: Call[] = [];
  private readonly lists: Map<string, { replies: readonly Reply[]; given: number }>;

  constructor(replies: Replies) {
    this.lists = new Map(
      Object.entries(replies).map(([name, given]) => [
        name,
        { replies: Array.isArray(given) ? given : [given], given: 0 },
      ]),
    );
    for (const [name, list] of this.lists) {
      if (list.replies.length === 0)
        throw new RangeError(
          `the list of replies for ${name} is empty. For an output that is an empty list, write [[]]`,
        );
    }
  }

  get names(): string[] {
    return [...this.lists.keys()];
  }

  /**
   * The next reply, wrapped because undefined is a valid reply. A task's own replies take precedence over its step's.
   */
  next({ task, step }: StepRequest): { reply: Reply } | undefined {
    const list = this.lists.get(taskName(task)) ?? this.lists.get(step);
    return list && { reply: list.replies[Math.min(list.given++, list.replies.length - 1)] };
  }

  async record({ request, input, step }: ReplyContext, now: number, perform: () => Promise<unknown>): Promise<unknown> {
    const call: Call = {
      step: request.step,
      task: taskName(request.task),
      input: structuredClone(input),
      idempotencyKey: step.idempotencyKey,
      attempt: step.attempt,
      undo: request.undoing === true,
      runId: step.runId,
      at: new Date(now).toISOString(),
    };
    this.calls.push(call);
    try {
      return (call.output = (await perform()) ?? null);
    } catch (error) {
      call.error = toProblem(error, libraryErrors());
      throw error;
    }
  }
}
