import { callChild } from '../core/child.ts';
import { sleep, withDeadline } from '../core/deadline.ts';
import { type Duration, toMilliseconds } from '../core/duration.ts';
import { Failure, toProblem } from '../core/failure.ts';
import { keyOf } from '../core/keys.ts';
import type { LogLevel } from '../core/notes.ts';
import { runFirst } from '../core/parallel.ts';
import { toPayload } from '../core/payload.ts';
import type { Place } from '../core/place.ts';
import { cancellation } from '../core/problem.ts';
import type { Run as CoreRun } from '../core/run.ts';
import { Scope } from '../core/scope.ts';
import type { RunEvent } from '../core/state.ts';
import { errorAfter, startUnwinding, unwind } from '../core/unwind.ts';
import { call, type Options } from './call.ts';
import type { MessageHandlers } from './handlers.ts';
import { Region } from './region.ts';
import type { Run, RunningScope } from './types.ts';

type Body<Result> = (run: Run) => Promise<Result>;
type Timeout = { timeout?: Duration };

/** What all the regions of one execution share. */
export interface Shared {
  handlers: MessageHandlers;
  /** Each change is decided once, or a loop would get one answer live and another on replay. */
  changes: Map<string, boolean>;
  continueAsNew(input: unknown): Promise<never>;
}

async function within<Result>(
  run: CoreRun,
  place: Place,
  { timeout }: Timeout,
  instance: string,
  work: (place: Place) => Promise<Result>,
): Promise<Result> {
  if (timeout === undefined) return work(place);
  return withDeadline(
    run,
    place,
    { id: `${place.position}:timeout`, milliseconds: toMilliseconds(timeout), instance },
    work,
  );
}

/** The `run` that a workflow's function, or one of its scopes, receives. Its members can be destructured. */
export function contextOf(region: Region, shared: Shared): Run {
  const { run } = region;
  const { host } = run;
  const { handlers, changes } = shared;
  const leaf = <Result>(name: string, work: (place: Place) => Promise<Result>) =>
    region.start(name, (place) => region.awaitHost(work(place)));
  const logger = (level: LogLevel) => (message: string, data?: unknown) =>
    host.note({
      kind: 'log',
      level,
      message: String(message),
      data: data === undefined ? undefined : toPayload(data, 'what is logged'),
    });

  async function runRegion<Result>(place: Place, body: Body<Result>): Promise<Result> {
    place.scope.throwIfCancelled();
    const inner = new Region(run, place, region);
    return inner.complete(() => body(contextOf(inner, shared)));
  }

  /** When the cancel comes from further out, the undos wait for whoever handles that, so that all go in one order. */
  async function runScope<Result>(place: Place, scope: Scope, body: Body<Result>, options: Timeout): Promise<Result> {
    const { mark } = run.undos;
    try {
      const result = await within(run, { ...place, scope }, options, 'scope', (inner) => runRegion(inner, body));
      if (!place.scope.cancelled) scope.throwIfCancelled();
      return result;
    } catch (thrown) {
      if (thrown instanceof RangeError || place.scope.cancelled) throw thrown;
      const unwinding = startUnwinding(
        mark,
        thrown instanceof Failure ? toProblem(thrown) : cancellation('its scope was cancelled'),
      );
      await region.awaitHost(unwind(run, place, unwinding));
      throw thrown instanceof Failure && unwinding.undoErrors.length > 0 ? Failure.from(errorAfter(unwinding)) : thrown;
    } finally {
      scope.close();
    }
  }

  const steps = new Proxy(
    {},
    {
      // Without the exception for `then`, awaiting this object would call a step of that name.
      get: (_, name) =>
        typeof name === 'string' && name !== 'then'
          ? (input: unknown, options?: Options) => leaf(name, (place) => call(run, place, name, input, options))
          : undefined,
    },
  );

  return {
    id: run.info.id,
    steps,
    sleep: (duration) =>
      leaf('@sleep', async (place) => sleep(run, place.position, toMilliseconds(duration), place.scope)),
    until: (condition, options = {}) =>
      leaf('@until', (place) =>
        within(run, place, options, 'until', async ({ scope }) => {
          await host.until(() => scope.cancelled || condition());
          scope.throwIfCancelled();
        }),
      ),

    scope<Result>(body: Body<Result>, options: Timeout = {}): RunningScope<Result> {
      let scope: Scope | undefined;
      const result = region.start('@scope', (place) => runScope(place, (scope = place.scope.child()), body, options));
      return Object.assign(result, { cancel: () => scope?.cancel() });
    },
    shielded: (body) =>
      region.start('@shielded', (place) => runScope({ ...place, scope: new Scope() }, new Scope(), body, {}), true),
    race: (...bodies) =>
      leaf('@race', async (place) => {
        if (bodies.length === 0) throw new RangeError('a race needs a branch');
        return runFirst(
          run,
          place,
          bodies.map((body, index) => ({
            position: `${place.position}/@${index}`,
            body: (inner) => runRegion(inner, body),
          })),
        );
      }),
    child: <Output>(workflow: string, input: unknown = {}) =>
      leaf(workflow, async (place) => {
        host.note({ kind: 'task', name: workflow, task: workflow });
        return toPayload(await callChild(run, place, { task: workflow, workflow, input }), 'the output') as Output;
      }),

    receive: <Data>(type: string, options: Timeout & { where?: (data: Data) => boolean } = {}) =>
      leaf('@receive', (place) =>
        within(run, place, options, type, async ({ scope }) => {
          const dataOf = (event: RunEvent) => toPayload(event.data, 'a signal') as Data;
          return dataOf(
            await run.inbox.take((event) => event.type === type && (options.where?.(dataOf(event)) ?? true), scope),
          );
        }),
      ),
    onSignal: (type, handler) => handlers.onSignal(type, handler),
    onQuery: (name, handler) => void handlers.queries.set(name, handler),
    onUpdate: (name, handler, options) => void handlers.updates.set(name, { handler, validate: options?.validate }),

    now: () => host.now(),
    random: () => run.random(),
    uuid: () => keyOf(`${run.info.nonce}:uuid:${run.state.draws++}`),
    log: { debug: logger('debug'), info: logger('info'), warn: logger('warn'), error: logger('error') },

    changed(name) {
      if (!changes.has(name)) changes.set(name, host.changed(name));
      return changes.get(name)!;
    },
    continueAsNew: (input) => shared.continueAsNew(input),
  };
}
