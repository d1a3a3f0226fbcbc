import { toMilliseconds } from '../../core/duration.ts';
import { Failure } from '../../core/failure.ts';
import { isObject, type Json } from '../../core/json.ts';
import { suggestion } from '../../core/suggest.ts';
import { timeLeft } from '../../core/timers.ts';
import { builtinNames, compile, type JqProgram, JqSyntaxError } from '../../jq/index.ts';
import type { Activation } from '../interpret/activation.ts';
import { type CompiledExpression, evaluate, type Use } from '../interpret/evaluate.ts';
import { expressionIn } from '../read/expression-text.ts';
import { durationIn } from './shapes.ts';
import { Site } from './site.ts';

/** A value computed from the data, `.`, and the current task's variables. */
export type Value<Result = Json> = (data: Json, task: Activation) => Result;

export interface ValueOptions extends Use {
  /** Applied to what each expression gives. A RangeError from it becomes an `expression` error. */
  convert?: (result: Json) => Json;
}

export const FOR_STEP: ValueOptions = { forStep: true };

function parse(site: Site, source: string): JqProgram {
  try {
    return compile(source);
  } catch (error) {
    if (!(error instanceof JqSyntaxError)) throw error;
    const { unknownName } = error;
    const known = builtinNames().map((name) => name.split('/')[0]!);
    const hint = unknownName === undefined || known.includes(unknownName) ? '' : suggestion(unknownName, known);
    return site.refuse(`this expression does not compile: ${error.message}${hint}`);
  }
}

/** Checks a field that the standard types as an expression, with or without its `${ }`. */
export function checkExpression(site: Site, written: string): CompiledExpression {
  const source = expressionIn(written) ?? written;
  const program = parse(site, source);
  const { variables } = site.around;
  for (const name of program.variables) {
    if (!variables.includes(name))
      site.refuse(
        `$${name} is not defined here${suggestion(
          `$${name}`,
          variables.map((known) => `$${known}`),
        )}`,
      );
  }
  const { secrets } = site.file.settings;
  const secret = program.fieldsOf('secrets').find((name) => !secrets.includes(name));
  if (secret !== undefined)
    site.refuse(`use.secrets does not list ${JSON.stringify(secret)}${suggestion(secret, secrets)}`);
  for (const fields of program.inputPaths) site.file.hints.reads.push({ path: site.path, fields });
  return { source, program };
}

export function compileExpression(site: Site, written: string, { convert, ...use }: ValueOptions = {}): Value {
  const expression = checkExpression(site, written);
  if (!convert) return (data, task) => evaluate(expression, data, task, use);
  return (data, task) => task.converting(() => convert(evaluate(expression, data, task, use)));
}

export const isTruthy = (value: Json): boolean => value !== null && value !== false;

export function compileCondition(site: Site, written: string | undefined): Value<boolean> | undefined {
  const value = written === undefined ? undefined : compileExpression(site, written, { decides: true });
  return value && ((data, task) => isTruthy(value(data, task)));
}

/** Warns of a `${ }` inside longer text. `${HOME}` is probably meant for a shell, and gets no warning. */
export function warnIfEmbedded(site: Site, text: string): void {
  const embedded = /\$\{([\s.$][^{}]{1,200})\}/.exec(text)?.[1]?.trim();
  if (embedded) site.report('warning', `\${ } inside longer text is not evaluated: write \${ "text \\(${embedded})" }`);
}

/** In loose mode, text that parses as jq is evaluated. If evaluation fails, the value is the text itself. */
export function compileIfLoose(site: Site, text: string, options?: ValueOptions): Value | undefined {
  if (!site.file.settings.isLoose || options?.convert || text.trim() === '' || text.includes('#')) return undefined;
  const quiet = new Site({ ...site.file, findings: [] }, site.path, site.around);
  const value = quiet.attempt(() => compileExpression(quiet, text, options));
  if (!value) return undefined;
  if (!/\$|"|(^|\D)\.(\D|$)/.test(text))
    site.report('warning', `in loose mode ${text} is an expression: write '${JSON.stringify(text)}' for the text`);
  return (data, task) => {
    try {
      return value(data, task);
    } catch (error) {
      if (error instanceof Failure) return text;
      throw error;
    }
  };
}

/** Undefined when there is no expression anywhere in `written`. */
export function compileIfDynamic(site: Site, written: Json, options?: ValueOptions): Value | undefined {
  if (typeof written === 'string') {
    if (expressionIn(written) !== undefined) return compileExpression(site, written, options);
    warnIfEmbedded(site, written);
    return compileIfLoose(site, written, options);
  }
  if (typeof written !== 'object' || written === null) return undefined;
  const entries = Object.entries(written).map(([key, item]) => {
    return { key, item, value: compileIfDynamic(site.at(Array.isArray(written) ? Number(key) : key), item, options) };
  });
  const dynamic = entries.filter(({ value }) => value);
  if (dynamic.length === 0) return undefined;
  if (Array.isArray(written))
    return (data, task) => entries.map(({ item, value }) => (value ? value(data, task) : item));
  return (data, task) => {
    // The copy has every key as its own already, so that assigning to `__proto__` is safe.
    const result = { ...written };
    for (const { key, value } of dynamic) result[key] = value!(data, task);
    return result;
  };
}

/** Any JSON, in which each string that is wholly `${ }` is evaluated. */
export function compileTemplate(site: Site, written: Json, options?: ValueOptions): Value {
  return compileIfDynamic(site, written, options) ?? (() => written);
}

/** For `input.from`, `output.as` and the like: text is always an expression, and a map is a template. */
export function compileTransform(site: Site, written: Json, options?: ValueOptions): Value {
  return isObject(written) || Array.isArray(written)
    ? compileTemplate(site, written, options)
    : compileExpression(site, written as string, options);
}

/** Notes durations such as `30s` anywhere in `written`, which the standard does not have. */
export function noteShortDurations(site: Site, written: Json | undefined): void {
  if (typeof written === 'string' && /^[\d.]+ ?[a-z]+$/.test(written)) {
    site.report('portability', `${written} is an addition to the standard, which has { seconds: 30 } and PT30S`);
  }
  if (isObject(written)) for (const [key, item] of Object.entries(written)) noteShortDurations(site.at(key), item);
}

/**
 * Compiles settings in which only durations can be expressions. If there are none, `make` runs at compile time, and its
 * RangeError is reported as a mistake in the file.
 */
export function compileTimed<Written, Result>(
  site: Site,
  written: Written,
  make: (written: Written) => Result,
): Value<Result> {
  noteShortDurations(site, written as Json);
  const dynamic = compileIfDynamic(site, written as Json, { convert: durationIn, decides: true });
  if (dynamic) return (data, task) => task.converting(() => make(dynamic(data, task) as Written));
  try {
    const result = make(written);
    return () => result;
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    return site.refuse(error.message);
  }
}

/** A wait or a deadline. An expression may give a negative duration, for a time that has passed. */
export function compileTimeLeft(site: Site, written: unknown): Value<number> {
  if (typeof written !== 'string' || expressionIn(written) === undefined)
    return compileTimed(site, written, toMilliseconds);
  const convert = (value: Json) => (typeof value === 'number' ? durationIn(value) : value);
  const duration = compileExpression(site, written, { convert, decides: true });
  return (data, task) => task.converting(() => timeLeft(task.run, duration(data, task)));
}
