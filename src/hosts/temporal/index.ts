import { setTimeout as sleep } from 'node:timers/promises';
import type { Connection } from '@temporalio/client';
import { EngineError } from '../../core/engine-error.ts';
import type { Json } from '../../core/json.ts';
import type { Ending } from '../../core/state.ts';
import type { Backend, HostSetup, LoadedWorkflow, ReplayResult, StartSettings } from '../backend.ts';
import type { Command } from '../commands.ts';
import { isFinished, type RunFilter, type RunStatus, type RunSummary, type RunView } from '../run-view.ts';
import { tryAgain } from './client/again.ts';
import { needsKey, readClosing } from './client/closings.ts';
import { connect, targetOf } from './client/connect.ts';
import { Keepers } from './client/keepers.ts';
import { Listing } from './client/list.ts';
import { checkKey, sendCommand, sendQuery, sendUpdate } from './client/messages.ts';
import { isNotFound, orAbsent, Server } from './client/server.ts';
import { show } from './client/show.ts';
import { find, type Found, isAtRest, summaryOf } from './client/standing.ts';
import { start } from './client/start.ts';
import { Crew } from './crew.ts';
import type { CheckedOptions } from './options.ts';

/** How often `carryOn` looks whether the run is blocked, and a wait tries a server that was unreachable. */
const LOOK_EVERY = 500;

const notHere = (what: string) => Promise.reject(new EngineError('invalid', `${what} on Temporal`));
const NO_VIRTUAL_TIME = 'there is no virtual time';

/** Runs on a Temporal server. The engine is a client of it, and once it has work to do, a worker too. */
class TemporalHost implements Backend {
  private readonly keepers: Keepers;
  private readonly listing: Listing;
  private readonly crew: Crew;
  private readonly closing = new AbortController();
  private readonly blocked = new Map<string, string>();
  private readonly calls = new Set<Promise<unknown>>();

  constructor(
    private readonly setup: HostSetup,
    private readonly options: CheckedOptions,
    private readonly server: Server,
    private readonly connection: Connection,
  ) {
    const keepers = (this.keepers = new Keepers(server, options.taskQueue));
    this.listing = new Listing(server, options.taskQueue);
    this.crew = new Crew({ setup, options, server, keepers, blocked: this.blocked }, (error) =>
      this.closing.abort(error),
    );
  }

  async open(): Promise<void> {
    const { server, setup } = this;
    const { namespace } = server;
    const known = await this.ask(() => orAbsent(server.call(() => server.service.describeNamespace({ namespace }))));
    if (!known)
      throw new EngineError(
        'invalid',
        `Temporal at ${server.target.connection.address} has no namespace ${JSON.stringify(namespace)}`,
      );
    if (setup.resume && (setup.workflows.size > 0 || setup.steps.names.length > 0)) await this.crew.work();
  }

  isFailing(): boolean {
    return this.crew.hasFailed;
  }

  start(workflow: LoadedWorkflow, id: string, input: Json, { virtualTime, trace }: StartSettings): Promise<void> {
    if (virtualTime) return notHere(NO_VIRTUAL_TIME);
    return this.ask(async () => {
      await this.crew.work();
      await start(this.server, this.keepers, { workflow, id, input, trace, taskQueue: this.options.taskQueue });
    });
  }

  ending(id: string): Promise<Ending> {
    return this.wait(() => this.readEnding(id), this.closing.signal);
  }

  async carryOn(id: string, { virtualTime }: { virtualTime?: boolean }): Promise<RunStatus> {
    if (virtualTime) return notHere(NO_VIRTUAL_TIME);
    const first = await this.find(id);
    await this.ask(() => checkKey(this.server, first));
    if (!first.open) return summaryOf(first).status;
    this.checkQueue(first);
    await this.crew.work();

    const done = new AbortController();
    const signal = AbortSignal.any([done.signal, this.closing.signal]);
    let ended: Promise<unknown> | undefined = this.wait(() => this.readEnding(id), signal)
      .catch(() => {})
      .then(() => (ended = undefined));
    const failingAttempt = first.bug ? (first.open.pendingWorkflowTask?.attempt ?? 0) : -1;
    try {
      return await this.wait(async () => {
        await Promise.race([sleep(ended ? LOOK_EVERY : LOOK_EVERY / 10), ...(ended ? [ended] : [])]);
        const found = await find(this.server, id);
        const { status } = summaryOf(found);
        const { bug, open } = found;
        if (!bug) return (isFinished(status) || status === 'blocked') && isAtRest(found) ? status : undefined;
        // A bug that this worker has yet to meet may be one that it corrects.
        if (bug.step) return this.setup.steps.find(bug.step) ? undefined : status;
        return this.blocked.has(id) || open!.pendingWorkflowTask!.attempt! > failingAttempt + 1 ? status : undefined;
      }, signal);
    } finally {
      done.abort();
    }
  }

  async summary(id: string): Promise<RunSummary> {
    return summaryOf(await this.find(id));
  }

  show(id: string): Promise<RunView> {
    return this.ask(async () => show(this.server, this.keepers, await find(this.server, id)));
  }

  command(id: string, command: Command): Promise<void> {
    return this.ask(() => sendCommand(this.server, id, command));
  }

  query(id: string, name: string, input: Json): Promise<Json> {
    return this.converse(id, () => sendQuery(this.server, id, name, input));
  }

  update(id: string, name: string, input: Json): Promise<Json> {
    return this.converse(id, () => sendUpdate(this.server, id, name, input));
  }

  redrive(id: string, options: { note?: string; result?: { output: Json } }): Promise<void> {
    return this.ask(async () => tryAgain(this.server, await find(this.server, id), options));
  }

  move(): Promise<void> {
    return notHere('a run cannot be moved to another file');
  }

  async replay(id: string): Promise<ReplayResult> {
    const found = await this.find(id);
    const problem = await this.ask(async () => (await this.crew.replayer()).check(found));
    return { id, workflow: summaryOf(found).workflow, ...(problem !== undefined && { problem }) };
  }

  list(filter: RunFilter & { before?: string }, limit: number): Promise<RunSummary[]> {
    return this.ask(() => this.listing.list(filter, limit));
  }

  count(filter: RunFilter): Promise<number> {
    return this.ask(() => this.listing.count(filter));
  }

  async close(grace: number): Promise<void> {
    await this.crew.stop(grace);
    this.closing.abort(
      new EngineError('unavailable', 'the engine was closed first. The run is intact, and goes on in any worker'),
    );
    await Promise.allSettled(this.calls);
    await this.crew.disconnect();
    await this.connection.close();
  }

  private find(id: string): Promise<Found> {
    return this.ask(() => find(this.server, id));
  }

  /** Makes calls that the connection outlives, and explains their failure. */
  private ask<Answer>(asking: () => Promise<Answer>): Promise<Answer> {
    const call = asking().catch((error: unknown) => Promise.reject(this.server.explain(error)));
    const forget = () => this.calls.delete(call);
    this.calls.add(call);
    call.then(forget, forget);
    return call;
  }

  /** Looks until there is an answer. A server that is unreachable for a time does not end the wait. */
  private async wait<Answer>(look: () => Promise<Answer | undefined>, signal: AbortSignal): Promise<Answer> {
    for (;;) {
      signal.throwIfAborted();
      try {
        const answer = await this.ask(() => this.server.abortable(signal, look));
        if (answer !== undefined) return answer;
      } catch (error) {
        signal.throwIfAborted();
        if (!(error instanceof EngineError && error.code === 'unavailable')) throw error;
        await sleep(LOOK_EVERY);
      }
    }
  }

  private async readEnding(id: string): Promise<Ending | undefined> {
    const { server, keepers } = this;
    const closing = await readClosing(server, id, true).catch((error: unknown) =>
      isNotFound(error) ? null : Promise.reject(error),
    );
    if (closing !== null) return closing?.ending;
    // Its own history is gone, but its repair workflow remembers.
    const view = await show(server, keepers, await find(server, id));
    if (view.encoded) throw needsKey(id);
    return view as unknown as Ending;
  }

  private async converse(id: string, send: () => Promise<Json>): Promise<Json> {
    const found = await this.find(id);
    await this.ask(() => checkKey(this.server, found));
    if (this.setup.workflows.has(summaryOf(found).workflow)) await this.crew.work({ takesSteps: false });
    const { signal } = this.closing;
    return this.ask(() => this.server.abortable(signal, send)).catch((error: unknown) => {
      signal.throwIfAborted();
      throw error;
    });
  }

  private checkQueue({ id, open }: Found): void {
    const { taskQueue } = open!.workflowExecutionInfo!;
    if (taskQueue && taskQueue !== this.options.taskQueue)
      throw new EngineError(
        'conflict',
        `the run ${JSON.stringify(id)} is on the task queue ${taskQueue}, not ${this.options.taskQueue}`,
      );
  }
}

export async function openTemporal(setup: HostSetup, options: CheckedOptions): Promise<Backend> {
  const target = targetOf(options);
  const connection = await connect(target);
  const host = new TemporalHost(setup, options, new Server(target, connection, setup.codec), connection);
  await host.open().catch(async (error: unknown) => (await host.close(0), Promise.reject(error)));
  return host;
}
