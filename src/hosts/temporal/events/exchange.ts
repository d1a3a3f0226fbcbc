import { keyOf } from '../../../core/keys.ts';
import { EVENTS_KEPT_FOR } from '../../../core/route.ts';
import type { Lifecycle } from '../../../core/state.ts';
import { routesOf, valuesPartOf } from '../../../dsl/events/selector.ts';
import type { LoadedWorkflow } from '../../backend.ts';
import { lifecycleOf } from '../../events/lifecycle.ts';
import { withRoom } from '../client/backpressure.ts';
import type { Server } from '../client/server.ts';
import { type ListenRequest, MESSAGE, type Messages, type Published, ROUTER, TRIGGER } from '../wire/events.ts';
import { sizeOf } from '../wire/payloads.ts';
import { generationOf, Registry, triggerName } from './registry.ts';

/** A `listen` with no correlation gets the events since it began, if its router hears of it within this time. */
const TIME_TO_SUBSCRIBE = 60_000;

/** Routes that differ only in their types share a router, so that a run gets their events in order. */
function byRouter<Route extends { key: string }>(routes: Route[], more: string[] = []): [string, Route[]][] {
  const names = new Set([...routes.map(({ key }) => key), ...more].map(valuesPartOf));
  return [...names].map((name) => [name, routes.filter(({ key }) => valuesPartOf(key) === name)]);
}

/** A message, with the event workflow that it is for. */
export type Addressed = {
  [Type in keyof Messages]: { type: Type; name: string; message: Messages[Type]; isUrgent?: boolean };
}[keyof Messages];

/** Sends messages to the event workflows of one task queue, from a client or a worker. */
export class Exchange {
  readonly registry: Registry;

  constructor(
    private readonly server: Server,
    readonly taskQueue: string,
  ) {
    this.registry = new Registry(server, taskQueue);
  }

  /** Registers a workflow's selectors before a run starts, so that events which come before its `listen` are kept. */
  async prepare({ pinned }: Pick<LoadedWorkflow, 'pinned'>): Promise<Lifecycle | undefined> {
    const level = (await this.registry.recent()).sink?.lifecycle;
    this.registry.refuseIfKeyless();
    await this.registry.addSelectors(pinned?.definition.selectors ?? []);
    return level && lifecycleOf(level, pinned?.definition.settings.pinned);
  }

  /**
   * The messages in `also` are sent only if there is room for the event, and the event only if there is room for them.
   */
  async publish(published: Published, { checksKey = false, also = [] as Addressed[] } = {}): Promise<void> {
    const entries = await this.registry.read();
    const { selectors, schedules } = entries;
    if (checksKey) await this.registry.checkKey();
    this.registry.refuseIfKeyless();
    const routes = routesOf(published.event, selectors).map(({ key, selector }) => ({
      key,
      keptUntil: published.at + (selector.correlated ? EVENTS_KEPT_FOR : TIME_TO_SUBSCRIBE),
    }));
    const triggered = Object.entries(schedules).filter(([, { keys }]) => routes.some(({ key }) => keys.includes(key)));
    await this.send(
      ...byRouter(routes).map(([name, some]): Addressed => ({
        type: ROUTER,
        name,
        message: { ...published, routes: some },
      })),
      ...triggered.map(([workflow]): Addressed => {
        const name = triggerName(workflow, generationOf(entries, workflow));
        return { type: TRIGGER, name, message: { ...published, workflow } };
      }),
      ...also,
    );
  }

  async listen({ routes, dropped, ...listener }: ListenRequest): Promise<void> {
    await this.registry.addSelectors(routes.map(({ selector }) => selector));
    const wanted = routes.map(({ key, since }) => ({ key, since }));
    await this.send(
      ...byRouter(wanted, dropped).map(([name, some]): Addressed => ({
        type: ROUTER,
        name,
        message: { ...listener, routes: some },
      })),
    );
  }

  idOf(type: keyof Messages, name: string): string {
    return `${type}:${keyOf(JSON.stringify([this.taskQueue, name]))}`;
  }

  /** If one of the workflows has no room, it sends nothing and rejects with `NoRoom`. */
  async send(...messages: Addressed[]): Promise<void> {
    const signals = messages.map(({ type, name, message, isUrgent }) => {
      const workflowId = this.idOf(type, name);
      const what = type === TRIGGER ? `the schedule of ${name} (${workflowId})` : `the workflow ${workflowId}`;
      return { workflowId, bytes: sizeOf(message), what, isUrgent };
    });
    await withRoom(this.server, signals, () => Promise.all(messages.map((one) => this.signal(one))));
  }

  private async signal({ type, name, message }: Addressed): Promise<void> {
    const { taskQueue } = this;
    const workflowId = this.idOf(type, name);
    await this.server.call(({ workflow }) =>
      workflow.signalWithStart<() => Promise<void>, [object]>(type, {
        workflowId,
        taskQueue,
        signal: MESSAGE,
        signalArgs: [{ unwind: 1, letter: message }],
      }),
    );
  }
}
