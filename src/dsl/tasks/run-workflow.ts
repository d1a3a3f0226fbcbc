import { z } from 'zod';
import { callChild } from '../../core/child.ts';
import { Failure } from '../../core/failure.ts';
import { stringifyJson } from '../../core/json-text.ts';
import type { Json } from '../../core/json.ts';
import type { Place } from '../../core/place.ts';
import { cancellation } from '../../core/problem.ts';
import { nextDelay } from '../../core/retry.ts';
import { isRunId, RUN_ID_RULE } from '../../core/run-id.ts';
import { waitToRetry, withDeadline } from '../../core/timers.ts';
import { compileTemplate, type Value } from '../compile/expression.ts';
import { compileRetry, compileStepTimeout } from '../compile/policies.ts';
import { fields, text, textOrMap } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import type { Activation } from '../interpret/activation.ts';
import type { TaskBody } from '../interpret/task.ts';
import { expressionIn } from '../read/expression-text.ts';
import { compileTest } from './catch.ts';

export const childShape = z.lazy(() =>
  fields({
    namespace: text.optional(),
    name: text,
    version: text.optional(),
    input: textOrMap.optional(),
    id: text.optional(),
  }),
);

interface Child {
  workflow: z.infer<typeof childShape>;
  waits: boolean;
  retry?: Json;
  timeout?: Json;
}

function compileName(site: Site, written: string): Value<string> {
  const convert = (name: Json) => {
    if (typeof name === 'string' && name !== '') return name;
    throw new RangeError(
      `run.workflow.${site.path.at(-1)} must give text, but gave ${stringifyJson(name).slice(0, 40)}`,
    );
  };
  return compileTemplate(site, written, { convert, decides: true }) as Value<string>;
}

function compileId(site: Site, written: string): Value<string> {
  if (expressionIn(written) === undefined && !isRunId(written)) site.refuse(RUN_ID_RULE);
  const convert = (id: Json) => {
    if (isRunId(id)) return id;
    throw new RangeError(`${RUN_ID_RULE}, but run.workflow.id gave ${stringifyJson(id).slice(0, 40)}`);
  };
  return compileTemplate(site, written, { convert, decides: true }) as Value<string>;
}

function compileAttempt(site: Site, { workflow, waits }: Child) {
  const [name, namespace, version] = (['name', 'namespace', 'version'] as const).map((key) => {
    if (workflow[key] !== undefined) return compileName(site.at(key), workflow[key]);
    site.report('portability', `the standard requires \`${key}\` of a workflow`, true);
    return undefined;
  });
  site.additions(workflow, 'id');
  const id = workflow.id === undefined ? undefined : compileId(site.at('id'), workflow.id);
  // A reference to a secret is of no use to another run.
  const input = compileTemplate(site.at('input'), workflow.input ?? {}, { decides: true });
  return (active: Activation, place: Place) =>
    callChild(active.run, place, {
      task: active.task.pointer,
      workflow: name!(active.input, active),
      input: input(active.input, active),
      id: id?.(active.input, active),
      wanted: { namespace: namespace?.(active.input, active), version: version?.(active.input, active) },
      detached: !waits,
    });
}

/** A child that an operator cancelled is not started again. */
const isWorthRetrying = ({ retryable, type }: Failure) => retryable !== false && type !== cancellation('').type;

/** Each attempt is a child run. One that fails has undone itself, so the next starts from the beginning. */
export function compileChild(site: Site, child: Child): TaskBody {
  const attempt = compileAttempt(site.at('run', 'workflow'), child);
  const timeout = child.timeout === undefined ? undefined : compileStepTimeout(site.at('timeout'), child.timeout);
  if (Object.hasOwn(site.resolve('timeouts', child.timeout ?? {})[1] as object, 'heartbeat'))
    site.at('timeout').refuse('a workflow sends no heartbeats: put `timeout.heartbeat` on the calls inside it');
  const retry = child.retry === undefined ? undefined : compileRetry(site.at('retry'), child.retry);
  const accepts = retry && compileTest(retry.site, 'error', retry);

  return {
    deadline: timeout && ((data, active) => timeout(data, active).totalTimeout),
    async perform(active, place) {
      const { run, input, task } = active;
      const policy = retry?.policy(input, active);
      const milliseconds = timeout?.(input, active).attemptTimeout ?? policy?.attemptTimeout;
      for (let failures = 1; ; failures++) {
        try {
          if (milliseconds === undefined) return await attempt(active, place);
          const deadline = { id: `${place.position}:attempt`, milliseconds, instance: task.pointer };
          return await withDeadline(run, place, deadline, (inner) => attempt(active, inner));
        } catch (thrown) {
          if (!policy || !(thrown instanceof Failure) || !isWorthRetrying(thrown)) throw thrown;
          const error = thrown.toJSON();
          const situation = { error, failures, elapsed: active.now() - active.frame.startedAt };
          const delay = accepts!(error, active)
            ? nextDelay(policy, { ...situation, random: () => run.random() })
            : undefined;
          if (delay === undefined) throw thrown;
          const limit = policy.retries === undefined ? undefined : policy.retries + 1;
          run.host.note({ kind: 'retry', task: task.pointer, handler: -1, attempt: failures, limit, delay, error });
          await waitToRetry(run, place, delay);
        }
      }
    },
  };
}
