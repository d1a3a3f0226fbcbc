import { z } from 'zod';
import { type Json, type JsonObject, mapStrings, member } from '../../core/json.ts';
import type { StepPolicy } from '../../core/policy.ts';
import { BUILT_IN_CALLS, CALLS_WITH_STATUSES, compileArguments } from '../compile/built-in-calls.ts';
import { isExternalName } from '../compile/catalog.ts';
import type { Value } from '../compile/expression.ts';
import { mergePolicies } from '../compile/policies.ts';
import { fields, task, text, textOrMap } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import { compileBusinessId, compilePolicy, performStep, stepAdditions } from '../compile/step.ts';
import type { TaskBody } from '../interpret/task.ts';
import { callFunction } from './function.ts';

const statusList = z.array(z.int().min(100).max(599)).optional();

const additions = {
  ...stepAdditions,
  statuses: fields({ ok: statusList, retry: statusList, permanent: statusList }).optional(),
};
export const callShape = task({ call: text, with: textOrMap.optional(), ...additions });
type Call = z.infer<typeof callShape>;

const quotesKey = (written: Json = null) =>
  mapStrings(written, (text) => (text.includes('idempotencyKey') ? null : text)) !== written;

function callHostStep(site: Site, call: Call, policy: Value<StepPolicy>, pointer: string): TaskBody {
  const { call: step } = call;
  const { base = null } = site.file;
  const builtIn = BUILT_IN_CALLS.get(step);
  if (!builtIn) site.at('call').needsStep(step, BUILT_IN_CALLS.keys());
  if (call.statuses && !CALLS_WITH_STATUSES.includes(step))
    site.at('statuses').refuse('`statuses` is for HTTP, OpenAPI and gRPC calls', true);
  const {
    input,
    authentication,
    policy: implied,
    series,
  } = builtIn ? builtIn(site.at('with'), call.with, pointer) : compileArguments(site.at('with'), call.with);
  const authorization = authentication?.descriptor;
  if (series)
    return {
      authorization,
      deadline: (data, active) => policy(data, active).totalTimeout,
      perform: series(policy, { base }),
    };
  return {
    isStep: true,
    authorization,
    perform: performStep({
      step,
      input,
      policy: implied ? mergePolicies([implied, policy]) : policy,
      settings: builtIn && (({ context }) => ({ statuses: context.inherited?.statuses ?? call.statuses ?? {}, base })),
      reliesOnKey: quotesKey(call.with),
    }),
  };
}

/** A name is a built-in call, then one of `use.functions`, then a registered step. */
export function compileCall(site: Site, written: JsonObject, { pointer }: { pointer: string }): TaskBody {
  const call = site.check(callShape, written);
  const isFunction =
    !BUILT_IN_CALLS.has(call.call) &&
    (member(site.file.use.functions ?? {}, call.call) !== undefined || isExternalName(call.call));
  site.additions(call, ...Object.keys(additions));
  const policy = compilePolicy(site, call);
  return {
    ...(isFunction ? callFunction(site, call, policy) : callHostStep(site, call, policy, pointer)),
    accumulates: 'named',
    businessId: compileBusinessId(site, call),
  };
}
