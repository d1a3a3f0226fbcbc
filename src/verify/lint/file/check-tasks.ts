import { contains, expressionsIn, isVariable } from './expressions.ts';
import { at, mapAt } from './tree.ts';
import type { FileCheck } from './workflow.ts';

/** The parts of a task, a handler or a workflow whose results are data, and whether plain text there is an expression. */
const DATA: [keys: string[], bare: boolean][] = [
  [['set'], true],
  [['output', 'as'], true],
  [['export', 'as'], true],
  [['emit'], false],
  [['raise', 'error'], false],
  [['use', 'errors'], false],
];

export const secretsInData: FileCheck = function* ({ tree, handlers }) {
  const holders = [
    { written: tree.source, path: [], task: undefined },
    ...tree.tasks.map((task) => ({ ...task, task })),
    ...handlers.map(([task, handler]) => ({ ...handler, task })),
  ];
  for (const { written, path: base, task } of holders) {
    for (const [keys, bare] of DATA) {
      for (const { root, path } of expressionsIn(at(written, ...keys), [...base, ...keys], bare)) {
        const message = `${task?.name ?? 'the workflow'} puts a secret into \`${keys.join('.')}\``;
        if (contains(root, (node) => isVariable(node, 'secrets')))
          yield { rule: 'secret-in-data', task, path, message };
      }
    }
  }
};

export const unreachableTasks: FileCheck = function* (workflow) {
  const { tasks, source, called } = workflow.tree;
  for (const task of tasks) {
    // Only the first of several consecutive unreachable tasks is reported.
    const before = task.list.tasks[task.index - 1];
    if (before && workflow.isReachable(before) && !workflow.isReachable(task))
      yield { rule: 'unreachable-task', task, message: `nothing leads to ${task.name}` };
  }
  for (const name of Object.keys(mapAt(source, 'use', 'functions'))) {
    if (!called.has(name))
      yield {
        rule: 'unreachable-task',
        path: ['use', 'functions', name],
        message: `nothing calls the function ${name}`,
      };
  }
};
