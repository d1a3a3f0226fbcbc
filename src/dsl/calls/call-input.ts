import { type Json, type JsonObject, isObject } from '../../core/json.ts';
import type { StepPolicy } from '../../core/policy.ts';
import { type CompiledAuthentication, compileAuthentication } from '../compile/authentication.ts';
import { compileEndpoint } from '../compile/endpoint.ts';
import { compileTemplate, compileTransform, FOR_STEP, type Value } from '../compile/expression.ts';
import type { Site } from '../compile/site.ts';
import type { TaskBody } from '../interpret/task.ts';

/** A call's `with`, ready to evaluate. */
export interface CallInput {
  input: Value;
  authentication?: CompiledAuthentication;
  /** The policy that `with` implies. The task's own settings override it. */
  policy?: Value<StepPolicy>;
  series?: Series;
}

/** Performs a call that takes a series of steps, as a subscription does. */
export type Series = (policy: Value<StepPolicy>, settings: JsonObject) => TaskBody['perform'];

export type CompileInput = (site: Site, written: Json) => CallInput;

/** Compiles a map as a template, except for the members that have their own compiler. */
export const members =
  (compilers: Record<string, CompileInput>): CompileInput =>
  (site, written) => {
    const entries = Object.entries(isObject(written) ? written : {});
    const hasOwn = ([name]: [string, Json]) => Object.hasOwn(compilers, name);
    const others = compileTemplate(site, Object.fromEntries(entries.filter((entry) => !hasOwn(entry))), FOR_STEP);
    const parts = entries.filter(hasOwn).map(([name, value]) => ({ name, ...compilers[name]!(site.at(name), value) }));
    return {
      authentication: parts.find((part) => part.authentication)?.authentication,
      input: (data, task) =>
        Object.fromEntries([
          ...Object.entries(others(data, task) as JsonObject),
          ...parts.map(({ name, input }) => [name, input(data, task)] as const),
        ]),
    };
  };

export const endpoint: CompileInput = (site, written) => {
  const { endpoint: input, authentication } = compileEndpoint(site, written);
  return { input, authentication };
};

/** An external resource. Its credentials only fetch the document, so they are not the task's `$authorization`. */
export const resource: CompileInput = (site, written) => ({ input: members({ endpoint })(site, written).input });

export const authentication: CompileInput = (site, written) => {
  const compiled = compileAuthentication(site, written);
  return { input: compiled.policy, authentication: compiled };
};

/** A map, or text that is an expression with or without its `${ }`. */
export const parameters: CompileInput = (site, written) => ({ input: compileTransform(site, written, FOR_STEP) });
