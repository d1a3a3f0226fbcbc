import { z } from 'zod';
import type { RetryPolicy } from '../../core/policy.ts';
import { type Problem, sameType } from '../../core/problem.ts';
import { compileExport } from '../compile/data-flow.ts';
import { compileCondition, type Value } from '../compile/expression.ts';
import { checkDirective, compileList } from '../compile/list.ts';
import { compileRetry } from '../compile/policies.ts';
import { anything, fields, list, output, text, textOrMap, variableName } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import type { Activation } from '../interpret/activation.ts';
import type { TaskList } from '../interpret/list.ts';

const filterShape = z.lazy(() =>
  fields({
    type: text.optional(),
    status: z.int().optional(),
    instance: text.optional(),
    title: text.optional(),
    detail: text.optional(),
    // As the schema of DSL 1.0.3 first spelt it.
    details: text.optional(),
  }),
);

const handlerFields = {
  as: variableName.optional(),
  when: text.optional(),
  exceptWhen: text.optional(),
  retry: textOrMap.optional(),
  do: anything.optional(),
  then: text.optional(),
  export: output.optional(),
  rethrow: z.boolean().optional(),
};
export const handlerShape = z.lazy(() => fields({ with: filterShape.optional(), ...handlerFields }));
export const catchShape = z.lazy(() =>
  fields({
    errors: fields({ with: filterShape.optional(), one: list.min(1).optional() }).optional(),
    ...handlerFields,
  }),
);

type ErrorTest = (error: Problem, task: Activation) => boolean;

/** One way to deal with an error. A `catch` has one, or with `errors.one` several. */
export interface CatchHandler {
  /** The variable that holds the error. */
  variable: string;
  /** The member that the error is stored under, when data accumulates. */
  dataName?: string;
  /** The part of the test that needs no expression. */
  filter: (error: Problem) => boolean;
  accepts: ErrorTest;
  retry?: { policy: Value<RetryPolicy>; accepts: ErrorTest; limitsAttempts: boolean };
  /** Whether the error counts as handled once the retries are used up. */
  handlesAfterRetries: boolean;
  tasks?: TaskList;
  export?: Value<void>;
  next?: string;
  rethrow?: boolean;
}

export function compileTest(
  site: Site,
  variable: string,
  conditions: { when?: string; exceptWhen?: string },
): ErrorTest {
  const when = compileCondition(site.binding(variable).at('when'), conditions.when);
  const exceptWhen = compileCondition(site.binding(variable).at('exceptWhen'), conditions.exceptWhen);
  return (error, task) => {
    const scoped = task.withVariables({ [variable]: error });
    return (when?.(error, scoped) ?? true) && !exceptWhen?.(error, scoped);
  };
}

function compileHandler(site: Site, pointer: string, written: z.infer<typeof handlerShape>): CatchHandler {
  const { with: { type, details, ...exact } = {}, as: variable = 'error' } = written;
  if (details !== undefined) exact.detail ??= details;
  const { settings, hints } = site.file;
  checkDirective(site.at('then'), written.then);
  site.additions(written, 'rethrow');
  if (written.export) site.at('export').guideForm('`catch.export`');
  if (written.rethrow && written.then !== undefined)
    site.at('then').refuse('`then` is never reached, since `rethrow` passes the error on', true);
  if (written.as) hints.caught.add(written.as);
  const retry = written.retry === undefined ? undefined : compileRetry(site.at('retry'), written.retry);
  const dataName = settings.accumulates ? written.as : undefined;
  return {
    variable,
    dataName,
    filter: (error) =>
      (type === undefined || sameType(type, error.type)) &&
      Object.entries(exact).every(([name, value]) => error[name as keyof Problem] === value),
    accepts: compileTest(site, variable, written),
    retry: retry && { ...retry, accepts: compileTest(retry.site, variable, retry) },
    handlesAfterRetries: [written.do, written.then, written.export, dataName].some((part) => part !== undefined),
    tasks:
      written.do === undefined ? undefined : compileList(site.binding(variable).at('do'), `${pointer}/do`, written.do),
    export: compileExport(site.binding(variable).at('export'), written.export),
    next: written.then,
    rethrow: written.rethrow,
  };
}

/** The handlers of a `catch`, in the order that they are tried. */
export function compileCatch(site: Site, pointer: string, written: unknown): CatchHandler[] {
  const { errors, ...own } = site.check(catchShape, written);
  if (errors && Object.keys(errors).length === 0) site.at('errors').guideForm('an empty `errors`');
  if (!errors?.one) return [compileHandler(site, pointer, { ...own, with: errors?.with })];

  site.at('errors', 'one').guideForm('`errors.one`');
  const stray = Object.keys(own).find((key) => key !== 'as');
  if (stray) site.at(stray).refuse(`with \`errors.one\`, \`${stray}\` belongs inside a handler`, true);
  if (errors.with) site.at('errors', 'with').refuse('with `errors.one`, `with` belongs inside a handler', true);
  return errors.one.map((item, index) => {
    const handler = site.at('errors', 'one', index);
    return compileHandler(handler, `${pointer}/errors/one/${index}`, { ...own, ...handler.check(handlerShape, item) });
  });
}
