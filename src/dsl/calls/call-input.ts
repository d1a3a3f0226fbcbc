import { type Json, type JsonObject, isObject } from '../../core/json.ts';
import type { StepPolicy } from '../../core/policy.ts';
import { type Authentication, compileAuthentication } from '../compile/authentication.ts';
import { compileEndpoint } from '../compile/endpoint.ts';
import { compileTemplate, compileTransform, FOR_STEP, type Value } from '../compile/expression.ts';
import type { Site } from '../compile/site.ts';
import type { TaskBody } from '../interpret/task.ts';

/** A call's `with`, ready to evaluate. */
export interface CallInput {
  input: Value;
  authentication?: Authentication;
  /** What `with` says of the step's policy. The task's own settings come first. */
  policy?: Value<StepPolicy>;
  series?: Series;
}

/** The work of a call that is many steps and not one. */
export type Series = (policy: Value<StepPolicy>, settings: JsonObject) => TaskBody['perform'];

export type CompileInput = (site: Site, written: Json) => CallInput;

/** A map that is a template, but for the members that have a compiler of their own. */
export const members =
  (compilers: Record<string, CompileInput>): CompileInput =>
  (site, written) => {
    const entries = Object.entries(isObject(written) ? written : {});
    const hasOwn = ([name]: [string, Json]) => Object.hasOwn(compilers, name);
    const others = compileTemplate(site, Object.fromEntries(entries.filter((entry) => !hasOwn(entry))), FOR_STEP);
    const parts = entries.filter(hasOwn).map(([name, value]) => ({ name, ...compilers[name]!(site.at(name), value) }));
    return {
      authentication: parts.find((part) => part.authentication)?.authentication,
      input: (data, task) => ({
        ...(others(data, task) as JsonObject),
        ...Object.fromEntries(parts.map(({ name, input }) => [name, input(data, task)])),
      }),
    };
  };

export const endpoint: CompileInput = (site, written) => {
  const { endpoint: input, authentication } = compileEndpoint(site, written);
  return { input, authentication };
};

/** Its credentials are for the document, and so are not the task's `$authorization`. */
export const resource: CompileInput = (site, written) => ({ input: members({ endpoint })(site, written).input });

export const authentication: CompileInput = (site, written) => {
  const compiled = compileAuthentication(site, written);
  return { input: compiled.policy, authentication: compiled };
};

/** A map, or text that is an expression with or without its `${ }`. */
export const parameters: CompileInput = (site, written) => ({ input: compileTransform(site, written, FOR_STEP) });
