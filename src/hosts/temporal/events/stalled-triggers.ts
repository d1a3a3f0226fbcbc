import { optionalTsToMs } from '@temporalio/common';
import type { Codec } from '../../../codec/codec.ts';
import { messageOf } from '../../../core/failure.ts';
import { identityOf } from '../../../core/inbox.ts';
import type { HistoryEvent } from '../client/server.ts';
import type { HostContext } from '../context.ts';
import { type EventToTrigger, type Messages, TRIGGER } from '../wire/events.ts';
import { valuesOf } from '../wire/payloads.ts';
import { ours } from '../wire/protocol.ts';
import { generationOf, triggerName } from './registry.ts';

/**
 * Events are handed over this many times, since a publisher that read the registry just before it changed may still
 * send to the old workflow.
 */
const HANDOVERS = 3;

/** Throws if the codec cannot read even what it has just written, as when a key service is down. */
export async function checkCodec(codec: Codec | undefined): Promise<void> {
  if (codec) await codec.decode(await codec.encode(Buffer.from('a test of the codec')));
}

/**
 * Temporal cannot run a workflow whose history holds one payload that cannot be read, so one event under a dropped key
 * would stall a `schedule.on` for good. New events then go to a successor. The stalled workflow is left as it is, and
 * goes on with its old events if their key comes back.
 */
export class StalledTriggers {
  /**
   * The workflows that were unreadable at the last check. A workflow that is still unreadable at the next is replaced.
   */
  private readonly suspects = new Set<string>();
  /**
   * By stalled workflow: how many handovers it has had, and the start of the workflow task that was running during the
   * last.
   */
  private readonly handovers = new Map<string, { done: number; during?: number }>();

  constructor(private readonly host: HostContext) {}

  async check(): Promise<void> {
    const { setup, exchange } = this.host;
    for (const { name, schedule, isRemoved } of setup.workflows.values()) {
      if (!schedule?.trigger || isRemoved) continue;
      await this.replaceIfUnreadable(name, generationOf(await exchange.registry.recent(), name));
      const generation = generationOf(await exchange.registry.recent(), name);
      if (generation > 0) await this.handOver(triggerName(name, generation - 1), triggerName(name, generation));
    }
  }

  private async replaceIfUnreadable(workflow: string, generation: number): Promise<void> {
    const { exchange, setup } = this.host;
    const name = triggerName(workflow, generation);
    const wasSuspect = this.suspects.delete(name);
    const problem = (await this.unhandledIn(name)) && (await this.whyUnreadable(name));
    if (!problem) return;
    await checkCodec(setup.codec);
    if (!wasSuspect) return void this.suspects.add(name);
    await exchange.registry.update((entries) => ({
      generations: { ...entries.generations, [workflow]: Math.max(generationOf(entries, workflow), generation + 1) },
    }));
    const message = `${problem}. The schedule of ${workflow} goes on without the events that wait in ${exchange.idOf(TRIGGER, name)}, which keeps them in case they can be read later`;
    setup.log({ at: new Date().toISOString(), level: 'error', message });
  }

  /**
   * Sends the successor the events that the stalled workflow never handled, and then tells the stalled workflow to skip
   * them. An event that is sent twice is dropped as a duplicate.
   */
  private async handOver(from: string, to: string): Promise<void> {
    const { exchange, server, setup } = this.host;
    const { done, during } = this.handovers.get(from) ?? { done: 0 };
    if (done >= HANDOVERS) return;
    // Signals that come during a workflow task are not in the history until the task ends, and a task that fails again
    // ends only when it times out.
    const description = await server.describe({ workflowId: exchange.idOf(TRIGGER, from) });
    const running = optionalTsToMs(description?.pendingWorkflowTask?.startedTime);
    if (running && running === during) return;
    const events = new Map<string, EventToTrigger>();
    for (const event of (await this.unhandledIn(from)) ?? []) {
      if (await server.decode(event).catch(() => checkCodec(setup.codec).then(() => true))) continue;
      const [given] = valuesOf(event.workflowExecutionSignaledEventAttributes?.input);
      const message = ours<{ letter: Messages[typeof TRIGGER] }>(given)?.letter;
      if (message && 'handedOver' in message) for (const identity of message.handedOver) events.delete(identity);
      else if (message) events.set(identityOf(message.event), message);
    }
    for (const message of events.values()) await exchange.send({ type: TRIGGER, name: to, message });
    if (events.size > 0)
      await exchange.send({ type: TRIGGER, name: from, message: { handedOver: [...events.keys()] }, isUrgent: true });
    this.handovers.set(from, { done: done + 1, during: running });
  }

  /** If the workflow's tasks are failing, its history since the last task that succeeded. */
  private async unhandledIn(name: string): Promise<HistoryEvent[] | undefined> {
    const { server, exchange } = this.host;
    const execution = { workflowId: exchange.idOf(TRIGGER, name) };
    if (!(await server.describe(execution))?.pendingWorkflowTask) return undefined;
    const events = [];
    for await (const event of server.history(execution, { newestFirst: true, pageSize: 100 })) {
      if (event.workflowTaskCompletedEventAttributes) break;
      events.push(event);
    }
    return events.some((event) => event.workflowTaskFailedEventAttributes) ? events.reverse() : undefined;
  }

  private async whyUnreadable(name: string): Promise<string | undefined> {
    const { server, exchange } = this.host;
    for await (const event of server.history({ workflowId: exchange.idOf(TRIGGER, name) })) {
      try {
        if (await server.decode(event)) return 'cannot read a payload: it is encoded, and no key was given';
      } catch (error) {
        return messageOf(error);
      }
    }
    return undefined;
  }
}
