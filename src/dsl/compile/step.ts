import { z } from 'zod';
import { stringifyJson } from '../../core/json-text.ts';
import type { Json, JsonObject } from '../../core/json.ts';
import { isBusinessId } from '../../core/keys.ts';
import { type StepPolicy, toStepPolicy } from '../../core/policy.ts';
import { callStep } from '../../core/step.ts';
import type { Activation } from '../interpret/activation.ts';
import type { TaskBody } from '../interpret/task.ts';
import { compileExpression, compileTimed, type Value } from './expression.ts';
import { compileDependency, compileStepRetry, compileStepTimeout, compileTenant, mergePolicies } from './policies.ts';
import { compileReconciler } from './reconcile.ts';
import { type CommonTask, duration, fields, text, textOrMap } from './shapes.ts';
import type { Site } from './site.ts';

/** What Unwind adds to a task that is a step: a `call`, or the `run` of a process. */
export const stepAdditions = {
  retry: textOrMap.optional(),
  idempotency: fields({
    key: text.optional(),
    window: z.union([z.literal('forever'), duration]).optional(),
  }).optional(),
  readOnly: z.boolean().optional(),
  dependency: text.optional(),
  tenant: text.optional(),
  whenUnavailable: z.enum(['wait', 'fail']).optional(),
  reconcile: textOrMap.optional(),
};

type StepTask = z.infer<z.ZodObject<typeof stepAdditions>> & Pick<CommonTask, 'timeout' | 'undo'>;

export function compilePolicy(site: Site, written: StepTask): Value<StepPolicy> {
  const { retry, timeout, dependency, tenant, readOnly, whenUnavailable, idempotency } = written;
  const parts = [
    compileTimed(site, { readOnly, whenUnavailable, idempotency: { window: idempotency?.window } }, toStepPolicy),
  ];
  if (written.reconcile !== undefined) parts.push(compileReconciler(site.at('reconcile'), written.reconcile));
  if (written.undo === false) parts.push(() => ({ needsNoUndo: true }));
  if (retry !== undefined) parts.push(compileStepRetry(site.at('retry'), retry));
  if (timeout !== undefined) parts.push(compileStepTimeout(site.at('timeout'), timeout));
  if (dependency !== undefined) parts.push(compileDependency(site.at('dependency'), dependency));
  if (tenant !== undefined) parts.push(compileTenant(site.at('tenant'), tenant));
  return parts.length === 1 ? parts[0]! : mergePolicies(parts);
}

export function compileBusinessId(site: Site, { idempotency }: StepTask): Value<string> | undefined {
  if (idempotency?.key === undefined) return undefined;
  const convert = (id: Json) => {
    if (isBusinessId(id)) return String(id);
    throw new RangeError(`idempotency.key must give text or a number, but gave ${stringifyJson(id).slice(0, 40)}`);
  };
  return compileExpression(site.at('idempotency', 'key'), idempotency.key, { convert, decides: true }) as Value<string>;
}

export function secretsOf({ context: { settings }, secretTag }: Activation) {
  return settings.secrets.length > 0 ? { names: settings.secrets, tag: secretTag } : undefined;
}

interface HostStep {
  step: string;
  input: Value;
  policy: Value<StepPolicy>;
  settings?: (active: Activation) => JsonObject;
  /** The step's input contains its idempotency key. */
  reliesOnKey?: boolean;
}

/** Hands a step to the host, under its own policy and that of the function call around it. */
export function performStep({ step, input, policy, settings, reliesOnKey }: HostStep): TaskBody['perform'] {
  return (active, place, undo) => {
    const { inherited } = active.context;
    const own = policy(active.input, active);
    const { reconcilers } = active.context.settings;
    return callStep(active.run, place, {
      task: active.task.pointer,
      step,
      input: input(active.input, active),
      key: active.key,
      undo: undo ?? inherited?.undo,
      policy: inherited ? { ...own, ...inherited.policy } : own,
      settings: settings?.(active),
      secrets: secretsOf(active),
      reliesOnKey,
      askFunction:
        reconcilers.size > 0 ? (at, name, question) => reconcilers.get(name)!(active, at, question) : undefined,
    });
  };
}
