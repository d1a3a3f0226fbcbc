import { forgetAnswers } from '../../core/answers.ts';
import { waitToRetry, withDeadline } from '../../core/timers.ts';
import { Failure } from '../../core/failure.ts';
import { isObject, type Json, type JsonObject } from '../../core/json.ts';
import { isWithin, type Place } from '../../core/place.ts';
import { cancellation, outlineOf, type Problem } from '../../core/problem.ts';
import { nextDelay } from '../../core/retry.ts';
import type { CoreRun } from '../../core/run.ts';
import type { Unwinding } from '../../core/state.ts';
import { errorAfter, startUnwinding, unwind } from '../../core/unwind.ts';
import { compileList, compileTasks } from '../compile/list.ts';
import { anything, task } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import type { Activation } from '../interpret/activation.ts';
import { type ListFrame, listFrame, runList, type TaskList } from '../interpret/list.ts';
import type { TaskBody } from '../interpret/task.ts';
import { type CatchHandler, compileCatch } from './catch.ts';

export const tryShape = task({ try: anything, catch: anything });

interface Try {
  body: TaskList;
  handlers: CatchHandler[];
}

interface TryState {
  /** Where the body's undos begin. */
  mark: number;
  /** By handler, since each has its own policy. */
  failures: number[];
  body?: ListFrame;
  caught?: Caught;
}

interface Caught {
  handler: number;
  unwinding: Unwinding;
  /** Set once the body has been undone. */
  tasks?: ListFrame;
}

/** Every attempt of the body has the same positions, and so the same keys. */
function attemptBody({ body, handlers }: Try, state: TryState, active: Activation, place: Place): Promise<Json> {
  const { mayCatch } = active.context;
  const context = {
    ...active.context,
    mayCatch: (error: Problem) => handlers.some(({ filter }) => filter(error)) || !!mayCatch?.(error),
  };
  const attempt = (inner: Place) => runList(body, context, inner, (state.body ??= listFrame(active.input)));
  const limits = handlers.flatMap(({ retry }) =>
    retry?.limitsAttempts ? [retry.policy(active.input, active).attemptTimeout!] : [],
  );
  if (limits.length === 0) return attempt(place);
  const deadline = {
    id: `${place.position}:attempt`,
    milliseconds: Math.min(...limits),
    instance: active.task.pointer,
  };
  return withDeadline(active.run, place, deadline, attempt);
}

function retryDelay({ retry }: CatchHandler, failures: number, error: Problem, active: Activation): number | undefined {
  if (!retry?.accepts(error, active)) return undefined;
  const situation = {
    error,
    failures,
    elapsed: active.now() - active.frame.startedAt,
    random: () => active.run.random(),
  };
  return nextDelay(retry.policy(active.input, active), situation);
}

/** Runs the body until it succeeds or a handler takes its error. Its undos stay registered between retries. */
async function runBody(
  definition: Try,
  state: TryState,
  active: Activation,
  place: Place,
): Promise<{ output: Json } | Caught> {
  const { handlers } = definition;
  const { run, task } = active;
  const covered = place.covered || handlers.some(({ retry }) => retry);
  for (;;) {
    try {
      const firstMark = place.firstMark ?? (state.failures.some((count) => count > 0) ? state.mark : undefined);
      return { output: await attemptBody(definition, state, active, { ...place, covered, firstMark }) };
    } catch (thrown) {
      if (!(thrown instanceof Failure) || place.scope.cancelled) throw thrown;
      const error = thrown.toJSON();
      const index = handlers.findIndex((candidate) => candidate.filter(error) && candidate.accepts(error, active));
      const handler = handlers[index];
      if (!handler) throw thrown;
      state.body = undefined;
      const delay = retryDelay(handler, ++state.failures[index]!, error, active);
      if (delay === undefined) {
        if (handler.retry && !handler.handlesAfterRetries) throw thrown;
        run.host.note({ kind: 'caught', task: task.pointer, handler: index, error });
        return { handler: index, unwinding: startUnwinding(state.mark, error) };
      }
      const { retries } = handler.retry!.policy(active.input, active);
      const limit = retries === undefined ? undefined : retries + 1;
      run.host.note({
        kind: 'retry',
        task: task.pointer,
        handler: index,
        attempt: state.failures[index]!,
        limit,
        delay,
        error,
      });
      if (!error.benign)
        (run.state.retrying ??= {})[place.position] = {
          since: active.frame.startedAt,
          task: task.pointer,
          error: outlineOf(error),
        };
      await waitToRetry(run, place, delay);
    }
  }
}

async function handle(handler: CatchHandler, caught: Caught, active: Activation, place: Place): Promise<Json> {
  const error = errorAfter(caught.unwinding);
  const { input } = active;
  const handling = active.withVariables({ [handler.variable]: error }, { handling: error });
  caught.tasks ??= listFrame(handler.dataName && isObject(input) ? { ...input, [handler.dataName]: error } : input);
  const output = await runList(handler.tasks ?? [], handling.context, active.below(place, '@catch'), caught.tasks);
  handling.output = output;
  handler.export?.(output, handling);
  if (handler.rethrow) throw Failure.from(error);
  active.next = handler.next;
  return output;
}

/**
 * The reason for undoing a handler. If an outer `catch` retries and the body then succeeds, the handler's earlier
 * effects must not remain beside the body's.
 */
const BODY_SUCCEEDED = cancellation('the body of its try succeeded on a later pass');

const hasUndos = ({ state }: CoreRun, { position }: Place, mark: number) =>
  state.undos.some((undo) => isWithin(undo.position, position)) || state.segments.some(({ last }) => last >= mark);

/** The body is an undo scope: when a handler takes its error, the body is undone before the handler runs. */
export function compileTry(
  site: Site,
  written: JsonObject,
  { name, pointer }: { name: string; pointer: string },
): TaskBody {
  const { try: body, catch: clause } = site.check(tryShape, written);
  const bodySite = site.at('try');
  if (isObject(body)) bodySite.guideForm('one task in place of a list');
  const definition: Try = {
    body: isObject(body)
      ? compileTasks(`${pointer}/try`, [{ site: bodySite, name, definition: body }], true)
      : compileList(bodySite, `${pointer}/try`, body),
    handlers: compileCatch(site.at('catch'), `${pointer}/catch`, clause),
  };

  return {
    async perform(active, place) {
      const { run } = active;
      const state = active.state<TryState>(() => ({
        mark: place.firstMark ?? run.undos.mark,
        failures: definition.handlers.map(() => 0),
      }));
      const bodyPlace = active.below(place, '@try');
      const ending =
        state.caught ??
        (await runBody(definition, state, active, bodyPlace).finally(() => {
          delete run.state.retrying?.[bodyPlace.position];
          if (!place.covered) forgetAnswers(run, bodyPlace.position);
        }));
      if ('output' in ending) {
        const handlerPlace = place.firstMark === undefined ? undefined : active.below(place, '@catch');
        if (handlerPlace && hasUndos(run, handlerPlace, state.mark) && run.changed('undo-earlier-handler'))
          await unwind(run, handlerPlace, startUnwinding(state.mark, BODY_SUCCEEDED));
        if (!place.covered) run.incidents.unsuppress(bodyPlace.position);
        return ending.output;
      }
      state.caught = ending;
      if (!ending.tasks) await unwind(run, bodyPlace, ending.unwinding, true);
      return handle(definition.handlers[ending.handler]!, ending, active, place);
    },
  };
}
