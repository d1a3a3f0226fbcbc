import { DefinitionError } from '../../src/dsl/diagnostic.ts';
import { readWorkflow } from '../../src/dsl/read/index.ts';
import { file, play } from '../support/engine.ts';

export const standard = (name) => `https://serverlessworkflow.io/spec/1.0.0/errors/${name}`;

/** A workflow from its tasks, each `name: { ... }`. `more` is the rest of the file. */
export const workflowOf = (tasks, { more = '', ...document } = {}) =>
  file(
    `do:\n${[tasks]
      .flat()
      .map((task) => `  - ${task.replaceAll('\n', '\n    ')}`)
      .join('\n')}\n${more}`,
    document,
  );

export const playTasks = (tasks, { more, metadata, ...options } = {}) =>
  play(workflowOf(tasks, { more, metadata }), options);

/** A task that faults with an error of type `Boom`. */
export const BOOM = 'boom: { raise: { error: { type: Boom, status: 400 } } }';

/** A call of the step `name`, undone by the step `un<name>`. */
export const undoable = (name, more = '') =>
  `${name}: { call: ${name}, undo: [ un${name}: { call: un${name} } ], ${more} }`;

/** Replies by which each of these steps, and the step that undoes it, succeeds. */
export const succeeding = (...names) =>
  Object.fromEntries(
    names.flatMap((name) => [
      [name, [{ id: name }]],
      [`un${name}`, [{}]],
    ]),
  );

/** Whole seconds between the starts of attempts. */
export function gaps(attempts) {
  const starts = attempts.map(({ startedAt }) => Date.parse(startedAt));
  return starts.slice(1).map((start, index) => Math.floor((start - starts[index]) / 1000));
}

/** A file's mistakes or, if it has none, the remarks on it. */
export function diagnose(text, options = {}) {
  try {
    return readWorkflow(text, { file: 'flow.yaml', ...options }).remarks;
  } catch (error) {
    if (error instanceof DefinitionError) return error.diagnostics;
    throw error;
  }
}
