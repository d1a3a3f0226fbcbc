import { Failure } from '../../core/failure.ts';
import { stringifyJson } from '../../core/json-text.ts';
import { isObject, type Json, type JsonObject } from '../../core/json.ts';
import type { Note, TaskEnd } from '../../core/notes.ts';
import { describeLoss, toPayload } from '../../core/payload.ts';
import type { Lifecycle, RunEvent, RunInfo } from '../../core/state.ts';
import type { Pinned } from '../../dsl/definition.ts';

/** An output or an error's detail beyond this is left out, since brokers limit the size of an event. */
const MOST_CHARACTERS = 50_000;

export function lifecycleOf(level: Lifecycle['level'], pinned: Pinned | undefined): Lifecycle {
  const document = isObject(pinned?.source) ? pinned.source.document : undefined;
  const { namespace = 'default', version = '0.0.0' } = (document ?? {}) as Partial<Lifecycle>;
  return { level, namespace, version };
}

function ifSmall(value: unknown): Json | undefined {
  try {
    const payload = toPayload(value, 'it', describeLoss);
    return stringifyJson(payload).length <= MOST_CHARACTERS ? payload : undefined;
  } catch (error) {
    if (error instanceof Failure) return undefined;
    throw error;
  }
}

function resultOf(end: TaskEnd): JsonObject {
  if (end.status === 'cancelled') return {};
  if (end.status === 'faulted')
    return { error: ifSmall(end.error) ?? { type: end.error.type, status: end.error.status } };
  const output = ifSmall(end.output);
  return output === undefined ? {} : { output };
}

/** What each host provides: its clock, its ids, and where the events go. */
interface Outlet {
  now(): number;
  newId(): string;
  send(event: RunEvent): void;
}

/** Makes the standard's lifecycle events for one run, which has `info.lifecycle`. It also runs in Temporal's sandbox. */
export class Announcer {
  private readonly name: string;
  private readonly lifecycle: Lifecycle;

  constructor(
    private readonly info: Pick<RunInfo, 'id' | 'workflow' | 'definition' | 'lifecycle'>,
    private readonly outlet: Outlet,
  ) {
    this.lifecycle = info.lifecycle!;
    this.name = `${info.workflow}-${info.id}.${this.lifecycle.namespace}`;
  }

  started(): void {
    const { namespace, version } = this.lifecycle;
    this.ofRun('started', { definition: { name: this.info.workflow, namespace, version } });
  }

  held(isSuspended: boolean, openTasks: Iterable<string> = []): void {
    const what = isSuspended ? 'suspended' : 'resumed';
    this.ofRun(what);
    for (const task of openTasks) this.ofTask(what, task);
  }

  ended(ending: TaskEnd): void {
    this.ofRun(ending.status, resultOf(ending));
  }

  retried(task: string): void {
    this.ofTask('retried', task);
  }

  noted(note: Note): void {
    if (note.kind === 'task') for (const what of ['created', 'started']) this.ofTask(what, note.task);
    else if (note.kind === 'task-ended') this.ofTask(note.status, note.task, resultOf(note));
    else if (note.kind === 'retry') this.retried(note.task);
    else if (note.kind === 'listening' && note.isFirst) this.ofRun('correlation-started');
    else if (note.kind === 'listened' && note.keys)
      this.ofRun('correlation-completed', { correlationKeys: ifSmall(note.keys) ?? {} });
  }

  private ofRun(what: string, more?: JsonObject): void {
    this.announce('workflow', what, { name: this.name, ...more });
  }

  private ofTask(what: string, task: string, more?: JsonObject): void {
    // The steps of a TypeScript workflow have no pointers.
    if (this.lifecycle.level === 'task' && this.info.definition !== undefined)
      this.announce('task', what, { workflow: this.name, task, ...more });
  }

  private announce(of: string, what: string, data: JsonObject): void {
    const { info, lifecycle, outlet } = this;
    const time = new Date(outlet.now()).toISOString();
    outlet.send({
      specversion: '1.0',
      id: outlet.newId(),
      source: `/${lifecycle.namespace}/${encodeURIComponent(info.workflow)}/${lifecycle.version}`,
      type: `io.serverlessworkflow.${of}.${what}.v1`,
      subject: info.id,
      time,
      data: { ...data, [`${what.replace('correlation-', '')}At`]: time },
    });
  }
}
