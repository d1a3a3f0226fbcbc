import {
  patched,
  setDefaultQueryHandler,
  setDefaultSignalHandler,
  setDefaultUpdateHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { isObject, type Json } from '../../../core/json.ts';
import type { Note } from '../../../core/notes.ts';
import { toPayload } from '../../../core/payload.ts';
import { cancellation } from '../../../core/problem.ts';
import type { RunEvent } from '../../../core/state.ts';
import type { Command } from '../../commands.ts';
import { toFailure } from '../wire/failures.ts';
import {
  RESET,
  type ResetRequest,
  COMMAND,
  commandOf,
  DOUBT,
  type Doubt,
  MOVE,
  type Move,
  ours,
} from '../wire/protocol.ts';
import type { Execution } from './execution.ts';
import { withWholeNumbers } from './foreign-numbers.ts';
import { answerQuery } from './queries.ts';

type Reply = Omit<Extract<Note, { kind: 'reply' }>, 'kind'>;

const NO_UPDATES = cancellation('the run takes no updates now');

/** Takes signals, updates and the cancel from the workflow's first moment to its last, and loses none between. */
export class Mailbox {
  /** Whether Temporal has been asked to cancel this execution. */
  isCancelRequested = false;
  /** By the id of the step. */
  readonly agains = new Map<string, ResetRequest>();
  private readonly waiting: Command[] = [];
  private readonly replies = new Map<string, (reply: Reply) => void>();
  private execution: Execution | undefined;
  private received = 0;
  private move: Move | undefined;

  constructor(cancelRequested: Promise<never>) {
    cancelRequested.catch(() => {
      this.isCancelRequested = true;
      this.add({ kind: 'cancel' });
    });
    setDefaultSignalHandler((name, ...args) => this.signal(name, args));
    setDefaultUpdateHandler((name, input, sender) => this.update(name, input, sender));
    setDefaultQueryHandler((name, input, asker) => answerQuery(this.execution?.run, name, input, asker));
  }

  /** `earlier` came before all that is waiting. */
  open(execution: Execution, earlier: Command[] = []): void {
    this.execution = execution;
    this.waiting.unshift(...earlier);
    for (const command of this.waiting) this.offer(command);
    this.offerMove();
  }

  /** What has not been handed over. An update cannot outlive its execution, so it is refused. */
  takeRest(): Command[] {
    for (const id of this.replies.keys()) this.reply({ id, error: NO_UPDATES });
    return this.waiting.splice(0).filter(({ kind }) => kind !== 'update');
  }

  reply(reply: Reply): void {
    this.replies.get(reply.id)?.(reply);
    this.replies.delete(reply.id);
  }

  private add(command: Command): void {
    this.waiting.push(command);
    this.offer(command);
  }

  private offer(command: Command): void {
    const { execution } = this;
    // It comes in the workflow task that keeps failing, and must be known before the mistake is made again.
    if (execution && command.kind === 'cancel' && command.force) execution.run.state.forced = true;
    execution?.turns.add(() => this.handOver(execution));
  }

  /** The first signal of a workflow task has its turn before the SDK gives the others, and may lead to the mistake. */
  private handOver(execution: Execution): void {
    if (!this.move || !execution.mover || !patched('unwind:move-comes-first'))
      return execution.carryOut(this.waiting.shift()!);
    execution.turns.interject(() => this.handOver(execution));
    this.offerMove();
  }

  /** Of several in one workflow task, the last counts. */
  private offerMove(): void {
    const { mover, turns } = this.execution ?? {};
    if (!mover) return;
    turns!.interject(() => {
      if (this.move) void mover.move(this.move);
      this.move = undefined;
    });
  }

  /** Anyone can signal, and an error here would fail every workflow task from now on. */
  private signal(name: string, [first, second, sender]: unknown[]): void {
    if (name === DOUBT) {
      const doubt = ours<Doubt>(first);
      if (doubt) this.execution?.steps.get(doubt.id)?.addDoubt(doubt);
    } else if (name === RESET) {
      const again = ours<ResetRequest>(first);
      if (again) this.agains.set(again.id, again);
    } else if (name === MOVE) {
      this.move = ours<Move>(first);
      this.offerMove();
    } else if (name === COMMAND) {
      const command = commandOf(first);
      if (command) this.add(command);
    } else
      this.add({ kind: 'event', event: this.eventOf(name, ours(sender) ? first : withWholeNumbers(first), second) });
  }

  /** The second argument may hold a CloudEvent's other attributes. */
  private eventOf(type: string, data: unknown, attributes: unknown): RunEvent {
    const given = isObject(attributes) ? attributes : {};
    return {
      specversion: '1.0',
      time: new Date().toISOString(),
      ...given,
      id: typeof given.id === 'string' ? given.id : `${workflowInfo().originalExecutionRunId}-${++this.received}`,
      source: typeof given.source === 'string' ? given.source : '/temporal/signal',
      type,
      ...(data !== undefined && { data: data as Json }),
    };
  }

  private async update(name: string, given: unknown, sender: unknown): Promise<Json> {
    const id = String(++this.received);
    const { output = null, error } = await new Promise<Omit<Reply, 'id'>>((resolve) => {
      const input = toPayload(ours(sender) ? given : withWholeNumbers(given), "the update's input");
      this.replies.set(id, resolve);
      this.add({ kind: 'update', id, name, input });
    }).catch((refusal: { toJSON(): Reply['error'] }): Omit<Reply, 'id'> => ({ error: refusal.toJSON() }));
    if (error) throw toFailure(error);
    return output;
  }
}
