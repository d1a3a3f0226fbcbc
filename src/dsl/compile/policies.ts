import { z } from 'zod';
import type { Json } from '../../core/json.ts';
import { type RetryPolicy, type StepPolicy, toRetryPolicy, toStepPolicy, toTenant } from '../../core/policy.ts';
import { expressionIn } from '../read/expression-text.ts';
import { checkExpression, compileExpression, compileTimed, compileTimeLeft, type Value } from './expression.ts';
import { duration, fields, openFields, text } from './shapes.ts';
import type { Site } from './site.ts';

const optionalDuration = duration.optional();

const backoffShape = z.lazy(() =>
  fields({
    constant: openFields({}).optional(),
    linear: openFields({ max: optionalDuration }).optional(),
    exponential: openFields({ factor: z.number().min(1).optional(), max: optionalDuration }).optional(),
  }).refine((backoff) => Object.keys(backoff).length === 1, 'give one of constant, linear and exponential'),
);

export const retryShape = z.lazy(() =>
  fields({
    when: text.optional(),
    exceptWhen: text.optional(),
    delay: optionalDuration,
    backoff: backoffShape.optional(),
    jitter: fields({ from: duration, to: duration }).optional(),
    limit: fields({
      attempt: fields({ count: z.int().min(0).optional(), duration: optionalDuration }).optional(),
      duration: optionalDuration,
    }).optional(),
  }),
);

export interface Retry {
  site: Site;
  policy: Value<RetryPolicy>;
  limitsAttempts: boolean;
  when?: string;
  exceptWhen?: string;
}

/** A policy, or the name of one in `use.retries`. */
export function compileRetry(reference: Site, written: unknown): Retry {
  const [site, found] = reference.resolve('retries', written);
  const { when, exceptWhen, ...options } = site.check(retryShape, found);
  for (const [kind, settings] of Object.entries(options.backoff ?? {}))
    site.at('backoff', kind).additions(settings, 'factor', 'max');
  const limitsAttempts = options.limit?.attempt?.duration !== undefined;
  return { site, policy: compileTimed(site, options, toRetryPolicy), limitsAttempts, when, exceptWhen };
}

/** The `retry` of a call. The host performs these retries, so the conditions are passed to it as data. */
export function compileStepRetry(reference: Site, written: unknown): Value<StepPolicy> {
  const { site, policy, ...retry } = compileRetry(reference, written);
  const check = (key: 'when' | 'exceptWhen') =>
    retry[key] === undefined ? undefined : checkExpression(site.binding('error').at(key), retry[key]);
  const [when, exceptWhen] = [check('when'), check('exceptWhen')];
  const names = [when, exceptWhen]
    .flatMap((condition) => [...(condition?.program.variables ?? [])])
    .filter((name) => name !== 'error');
  if (names.includes('secrets')) site.refuse('the conditions of a retry cannot read a secret');
  return (data, task) => {
    const conditions = (when ?? exceptWhen) && {
      when: when?.source,
      exceptWhen: exceptWhen?.source,
      variables: task.variables(names),
    };
    const result = policy(data, task);
    const { attemptTimeout } = result;
    return {
      retry: conditions ? { ...result, conditions } : result,
      ...(attemptTimeout !== undefined && { attemptTimeout }),
    };
  };
}

export const timeoutShape = z.lazy(() =>
  fields({
    after: optionalDuration,
    attempt: optionalDuration,
    heartbeat: optionalDuration,
  }).refine((timeout) => Object.keys(timeout).length > 0, 'give `after`'),
);

function resolveTimeout(reference: Site, written: unknown): [Site, unknown] {
  if (typeof written === 'string' && /^(\d|PT?\d)/.test(written) && !reference.file.use.timeouts?.[written])
    reference.refuse(`write { after: ${written} }: text here is the name of one of use.timeouts`);
  return reference.resolve('timeouts', written);
}

/** The timeouts of a call. */
export function compileStepTimeout(reference: Site, written: unknown): Value<StepPolicy> {
  const [site, found] = resolveTimeout(reference, written);
  const timeout = site.check(timeoutShape, found);
  site.additions(timeout, 'attempt', 'heartbeat');
  return compileTimed(site, timeout, (evaluated) => toStepPolicy({ timeout: evaluated }));
}

/** The timeout of a workflow, or of a task that is not a call. */
export function compileDeadline(reference: Site, written: unknown): Value<number> {
  const [site, found] = resolveTimeout(reference, written);
  const { after, ...perAttempt } = site.check(timeoutShape, found);
  const [misplaced] = Object.keys(perAttempt);
  if (misplaced)
    reference.refuse(`only \`call\` and \`run\` have attempts, so only they can have timeout.${misplaced}`);
  return compileTimeLeft(site.at('after'), after);
}

const limits = () => ({
  concurrency: z.int().min(1).optional(),
  rate: fields({ count: z.int().min(1), per: duration }).optional(),
});

export const dependencyShape = z.lazy(() =>
  fields({
    breaker: fields({ failures: z.int().min(1), cooldown: duration }).optional(),
    ...limits(),
    perTenant: fields(limits()).optional(),
  }),
);

export function compileDependency(reference: Site, name: string): Value<StepPolicy> {
  const [site, found] = reference.resolve('dependencies', name);
  return compileTimed(site, site.check(dependencyShape, found), (options) =>
    toStepPolicy({ dependency: { ...options, name } }),
  );
}

export function compileTenant(site: Site, written: string): Value<StepPolicy> {
  if (expressionIn(written) === undefined) return compileTimed(site, { tenant: written }, toStepPolicy);
  const tenant = compileExpression(site, written, { convert: toTenant, decides: true }) as Value<string>;
  return (data, task) => ({ tenant: tenant(data, task) });
}

export const mergePolicies =
  (parts: Value<StepPolicy>[]): Value<StepPolicy> =>
  (data: Json, task) =>
    parts.reduce<StepPolicy>((policy, part) => Object.assign(policy, part(data, task)), {});
