import { z } from 'zod';
import { member, type JsonObject } from '../../core/json.ts';
import { type StepPolicy, toStepPolicy } from '../../core/policy.ts';
import { compileFunction, runFunction } from '../tasks/function.ts';
import { compileTimed, type Value } from './expression.ts';
import { compileRetry } from './policies.ts';
import { duration, fields, text, textOrMap } from './shapes.ts';
import type { Site } from './site.ts';

export const reconcileShape = z.lazy(() =>
  fields({ step: text, settle: duration.optional(), retry: textOrMap.optional() }),
);

/** The `reconcile` of a call. It names one of `use.functions`, or else a registered step. */
export function compileReconciler(site: Site, written: string | JsonObject): Value<StepPolicy> {
  const { retry, ...options } = site.check(reconcileShape, typeof written === 'string' ? { step: written } : written);
  const { step } = options;
  const nameSite = typeof written === 'string' ? site : site.at('step');
  const isFunction = member((site.file.use.functions ?? {}) as JsonObject, step) !== undefined || undefined;
  if (isFunction) {
    const callee = compileFunction(nameSite, step);
    site.file.settings.reconcilers.set(step, (active, place, question) =>
      runFunction(callee, active, place, question, { policy: { readOnly: true } }),
    );
  } else nameSite.needsStep(step);

  const schedule = retry === undefined ? undefined : compileRetry(site.at('retry'), retry);
  if (schedule?.when ?? schedule?.exceptWhen)
    site.at('retry').refuse('a reconciler is asked again after any error, so its `retry` takes no conditions');
  const policy = compileTimed(site, options, (reconcile) => toStepPolicy({ reconcile }));
  return (data, task) => ({
    reconciler: { ...policy(data, task).reconciler!, retry: schedule?.policy(data, task), isFunction },
  });
}
