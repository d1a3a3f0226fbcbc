import { explore } from 'unwind/testing';
import { stringify } from 'yaml';
import { scratchFolder } from '../../support/folder.ts';

const DOCUMENT = { dsl: '1.0.3', namespace: 'test', name: 'saga', version: '1.0.0' };

/** A workflow file of these tasks, each given as `{ name: task }`. */
export const fileOf = (tasks, more = {}) =>
  scratchFolder().write(
    'saga.yaml',
    stringify({ document: DOCUMENT, ...more, do: tasks }, { aliasDuplicateObjects: false }),
  );

export const call = (name, more = {}) => ({ [name]: { call: name, with: '${ $workflow.input }', ...more } });

/** An undo that is safe whatever became of its step. */
export const undoBy = (name, more = {}) => ({
  after: 'attempt',
  do: [{ [name]: { call: name, with: '${ $undo }', ...more } }],
});
export const undoable = (name, undo, more = {}) => call(name, { undo: undoBy(undo), ...more });
export const early = (step) => ({ undo: { step, after: 'attempt' } });

/** Explores a list of tasks, or a TypeScript workflow. */
export const search = (workflow, options = {}) =>
  explore(Array.isArray(workflow) ? fileOf(workflow) : { saga: workflow }, { random: 20, ...options });

/** Each finding as `rule task`, by the task's name. */
export const found = ({ findings }) => findings.map(({ rule, task }) => `${rule} ${task.split('/').at(-1)}`).sort();
export const gapsOf = ({ gaps }) => gaps.map(({ message }) => message);
