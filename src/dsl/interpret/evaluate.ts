import { toRunPayload } from '../../core/exact-data.ts';
import { type Json, mapStrings } from '../../core/json.ts';
import { toPayload } from '../../core/payload.ts';
import { readSecretReference, secretReference } from '../../core/secrets.ts';
import { type Environment, JqError, type JqProgram, nonFiniteCount } from '../../jq/index.ts';
import { opaque, OpaqueInspected } from '../../jq/opaque.ts';
import type { Activation } from './activation.ts';

export interface CompiledExpression {
  source: string;
  program: JqProgram;
}

/** What an expression's result is for. */
export interface Use {
  /** The value goes to a step, which may finish an expression that computes on a secret. */
  forStep?: boolean;
  /** The run's control flow depends on the value, so it cannot be a reference to a secret. */
  decides?: boolean;
}

const shown = ({ source }: CompiledExpression) => `\${ ${source.trim().replace(/\s+/g, ' ').slice(0, 120)} }`;

function onlyResult(expression: CompiledExpression, data: Json, environment: Environment, task: Activation): Json {
  const nonFinite = nonFiniteCount();
  let results: Json[];
  try {
    results = expression.program.all(data, environment);
  } catch (error) {
    if (!(error instanceof JqError)) throw error;
    throw task.failure('expression', `${error.message}, in ${shown(expression)}`);
  }
  // NaN and the infinities would be null wherever the result is next recorded.
  if (nonFiniteCount() !== nonFinite)
    toPayload(results[0], `the result of ${shown(expression)}`, (message) => {
      if (task.keepsDigits()) throw task.failure('expression', message);
    });
  if (results.length <= 1) return results[0] ?? null;
  throw task.failure(
    'expression',
    `${shown(expression)} gave ${results.length} results: put it in [ ] to make them a list`,
  );
}

/**
 * Caches, for each run, the data already searched for secret references. Otherwise a loop would search all its data in
 * every pass.
 */
const sealedIn = new WeakMap<object, WeakMap<object, Json>>();

/**
 * Evaluates with secret references as opaque values. An expression that inspects one is deferred to the step, or fails
 * if it is not for a step.
 */
function evaluateAmongSecrets(
  expression: CompiledExpression,
  data: Json,
  task: Activation,
  { forStep, decides }: Use,
): Json {
  const { secretTag: tag } = task;
  const { reference, variables } = expression.program;
  const known = sealedIn.get(task.run) ?? new WeakMap<object, Json>();
  sealedIn.set(task.run, known);
  let metSecret = false;
  const seal = (value: Json) => {
    const sealed = mapStrings(
      value,
      (text) => (readSecretReference(tag, text) ? opaque(text) : text),
      task.context.origin === task.run ? known : undefined,
    );
    metSecret ||= sealed !== value;
    return sealed;
  };
  const unsealed = (result: Json) =>
    metSecret ? toRunPayload(task.run.host, result, "an expression's result") : result;
  const environment = {
    variable: (name: string) => seal(task.variable(name)),
    now: () => task.now(),
    keepsDigits: () => task.keepsDigits(),
  };
  try {
    const result =
      reference?.variable === 'secrets' && reference.path.length > 0
        ? secretReference(tag, { path: reference.path })
        : unsealed(onlyResult(expression, seal(data), environment, task));
    if (decides && seal(result) !== result) throw new OpaqueInspected();
    return result;
  } catch (error) {
    if (!(error instanceof OpaqueInspected)) throw error;
    if (!forStep)
      throw task.failure(
        'expression',
        `${shown(expression)} computes on a secret, which only the \`with\` of a call may`,
      );
    return secretReference(tag, {
      expression: expression.source,
      input: data,
      variables: task.variables(variables),
      now: task.now(),
    });
  }
}

/** An expression's one result, or null if it has none. */
export function evaluate(expression: CompiledExpression, data: Json, task: Activation, use: Use): Json {
  return task.context.settings.secrets.length > 0
    ? evaluateAmongSecrets(expression, data, task, use)
    : onlyResult(expression, data, task, task);
}
