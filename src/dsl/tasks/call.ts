import { z } from 'zod';
import { type Json, type JsonObject, member } from '../../core/json.ts';
import { type StepPolicy, toStepPolicy } from '../../core/policy.ts';
import { callStep } from '../../core/step.ts';
import { suggestion } from '../../core/suggest.ts';
import { BUILT_IN_CALLS, compileArguments, UNSUPPORTED_CALLS } from '../compile/built-in-calls.ts';
import { compileExpression, compileTimed, type Value } from '../compile/expression.ts';
import { compileDependency, compileStepRetry, compileStepTimeout, mergePolicies } from '../compile/policies.ts';
import { duration, fields, task, text, textOrMap } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import type { TaskBody } from '../interpret/task.ts';
import { callFunction } from './function.ts';

const statusList = z.array(z.int().min(100).max(599)).optional();

const additions = {
  retry: textOrMap.optional(),
  statuses: fields({ ok: statusList, retry: statusList, permanent: statusList }).optional(),
  idempotency: fields({ key: text.optional(), window: duration.optional() }).optional(),
  readOnly: z.boolean().optional(),
  dependency: text.optional(),
  whenUnavailable: z.enum(['wait', 'fail']).optional(),
};
const shape = task({ call: text, with: textOrMap.optional(), ...additions });
type Call = z.infer<typeof shape>;

function compilePolicy(site: Site, call: Call): Value<StepPolicy> {
  const { retry, timeout, dependency, readOnly, whenUnavailable, idempotency } = call;
  const parts = [
    compileTimed(site, { readOnly, whenUnavailable, idempotency: { window: idempotency?.window } }, toStepPolicy),
  ];
  if (retry !== undefined) parts.push(compileStepRetry(site.at('retry'), retry));
  if (timeout !== undefined) parts.push(compileStepTimeout(site.at('timeout'), timeout));
  if (dependency !== undefined) parts.push(compileDependency(site.at('dependency'), dependency));
  return parts.length === 1 ? parts[0]! : mergePolicies(parts);
}

function compileBusinessId(site: Site, written: string): Value<string> {
  const convert = (id: Json) => {
    // A missing id would give every run the same key, and every customer but the first a free order.
    if ((typeof id === 'string' && id !== '') || typeof id === 'number') return String(id);
    throw new RangeError(`idempotency.key must give text or a number, but gave ${JSON.stringify(id).slice(0, 40)}`);
  };
  return compileExpression(site, written, { convert, decides: true }) as Value<string>;
}

function callHostStep(site: Site, call: Call, pointer: string, policy: Value<StepPolicy>): TaskBody {
  const { call: step } = call;
  const { settings, knownSteps, steps, use } = site.file;
  const builtIn = BUILT_IN_CALLS.get(step);
  if (!builtIn) {
    if (knownSteps && !knownSteps.includes(step)) {
      const names = [...knownSteps, ...Object.keys(use.functions ?? {}), ...BUILT_IN_CALLS.keys()];
      site
        .at('call')
        .refuse(
          `there is no step or function ${JSON.stringify(step)}${knownSteps.length > 0 ? '' : ', and no steps were given'}${suggestion(step, names)}`,
        );
    }
    if (call.statuses) site.at('statuses').refuse('`statuses` is for HTTP and OpenAPI calls', true);
    steps.add(step);
  }
  const { input, authentication } = builtIn
    ? builtIn(site.at('with'), call.with)
    : compileArguments(site.at('with'), call.with);
  return {
    isStep: true,
    authorization: authentication?.descriptor,
    perform(active, place, undo) {
      const { inherited } = active.context;
      const own = policy(active.input, active);
      return callStep(active.run, place, {
        task: pointer,
        step,
        input: input(active.input, active),
        key: active.key,
        undo: undo ?? inherited?.undo,
        policy: inherited ? { ...own, ...inherited.policy } : own,
        settings: builtIn && {
          statuses: inherited?.statuses ?? call.statuses ?? {},
          base: settings.pinned.base ?? null,
        },
        secrets: settings.secrets.length > 0 ? { names: settings.secrets, tag: active.secretTag } : undefined,
      });
    },
  };
}

/** A name is a built-in call, then one of `use.functions`, then a registered step. */
export function compileCall(site: Site, written: JsonObject, { pointer }: { pointer: string }): TaskBody {
  const call = site.check(shape, written);
  const isFunction = !BUILT_IN_CALLS.has(call.call) && member(site.file.use.functions ?? {}, call.call) !== undefined;
  if (UNSUPPORTED_CALLS.includes(call.call)) site.at('call').unsupported(`\`call: ${call.call}\``);
  if (!isFunction && /[:@/]/.test(call.call)) site.at('call').unsupported('a function from a catalog or a URL');
  site.additions(call, ...Object.keys(additions));
  const policy = compilePolicy(site, call);
  const key = call.idempotency?.key;
  return {
    ...(isFunction ? callFunction(site, call, policy) : callHostStep(site, call, pointer, policy)),
    accumulates: 'named',
    businessId: key === undefined ? undefined : compileBusinessId(site.at('idempotency', 'key'), key),
  };
}
