import { contains, expressionsIn, isVariable } from './expressions.ts';
import { namesIn, reconcilerIn } from './reconcilers.ts';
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
  const functions = mapAt(source, 'use', 'functions');
  const reconcilers = new Set(tasks.flatMap(({ written }) => reconcilerIn(written) ?? []));
  const asked = [...reconcilers].flatMap((call) => namesIn({ call }, functions));
  for (const name of Object.keys(functions)) {
    if (!called.has(name) && !asked.includes(name))
      yield {
        rule: 'unreachable-task',
        path: ['use', 'functions', name],
        message: `nothing calls the function ${name}`,
      };
  }
};
