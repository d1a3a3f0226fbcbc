import { type AnyNode, type CallExpression, parseExpressionAt, type TryStatement } from 'acorn';
import { ancestor } from 'acorn-walk';
import type { LoadedWorkflow } from '../../../hosts/backend.ts';
import type { Happening } from '../play/trace.ts';
import { errorsNamedIn, type Outline } from './outline.ts';

/** A place where the function calls a step, or waits for a signal. */
interface Call {
  name: string;
  isStep: boolean;
  around: AnyNode[];
}

function nameOf(node: AnyNode): string | undefined {
  if (node.type === 'MemberExpression') return node.computed ? undefined : nameOf(node.property);
  return node.type === 'Identifier' ? node.name : undefined;
}

function callAt({ callee, arguments: [first] }: CallExpression, around: AnyNode[]): Call[] {
  const name = nameOf(callee);
  if (name && callee.type === 'MemberExpression' && nameOf(callee.object) === 'steps')
    return [{ name, isStep: true, around }];
  return name === 'receive' && first?.type === 'Literal' ? [{ name: String(first.value), isStep: false, around }] : [];
}

function readFunction(code: string) {
  const calls: Call[] = [];
  /** Each `try` whose `catch` returns from the workflow's own function, and whether any statement follows it. */
  const returning = new Map<AnyNode, boolean>();
  let root: AnyNode;
  try {
    root = parseExpressionAt(code, 0, { ecmaVersion: 'latest', sourceType: 'module' });
  } catch {
    // A bound function has no text to read.
    return { calls, returning };
  }
  ancestor(root, {
    CallExpression: (node, _, around) => void calls.push(...callAt(node, [...around])),
    ReturnStatement(_, __, around) {
      if (around.filter(({ type }) => type.includes('Function')).length > 1) return;
      for (const [index, node] of around.entries()) {
        if (node.type !== 'TryStatement' || around[index + 1] !== node.handler) continue;
        returning.set(node, /\w/.test(code.slice(node.end)));
      }
    },
  });
  return { calls, returning };
}

const guardOf = ({ around }: Call) =>
  around.findLast(
    (node, index): node is TryStatement =>
      node.type === 'TryStatement' && !!node.handler && around[index + 1] === node.block,
  );

/** What has failed, or been cut short by a deadline. */
function failedIn(happening: Happening): string[] {
  if (happening.kind === 'timer') return happening.id.endsWith(':timeout') ? happening.interrupts : [];
  const failed = happening.kind === 'outcome' && happening.outcome.status === 'failed' && !happening.request.undoing;
  return failed ? [happening.request.task] : [];
}

/** Only the workflow's own function is read. What it does through others is still played. */
export function outlineOfCode(workflow: LoadedWorkflow, file: string | undefined, fileText = ''): Outline {
  const code = workflow.code ?? '';
  const { calls, returning } = readFunction(code);
  const errors = errorsNamedIn(code);

  /** The `try` that guards every call of this name, if its `catch` returns. */
  function endingGuard(name: string): TryStatement | undefined {
    const [guard, ...others] = new Set(calls.filter((call) => call.name === name).map(guardOf));
    return guard && others.length === 0 && returning.has(guard) ? guard : undefined;
  }

  function earlyEnd(trace: Happening[]): ReturnType<Outline['earlyEnd']> {
    const since = trace.findLast((happening) => failedIn(happening).some(endingGuard));
    if (!since) return undefined;
    const task = failedIn(since).find(endingGuard)!;
    const guard = endingGuard(task)!;
    const handling = calls.filter(({ around }) =>
      around.some((node) => node === guard.handler || node === guard.finalizer),
    );
    const later = trace
      .slice(trace.indexOf(since) + 1)
      .flatMap((next) => (next.kind === 'note' && next.note.kind === 'task' && !next.inUndo ? [next.note.task] : []));
    if (!later.every((name) => handling.some((call) => call.name === name))) return undefined;
    // With nothing after the `try`, a `catch` that calls a step or replaces a reading is a fallback.
    const isFallback = later.length > 0 || (since.kind === 'outcome' && !since.isEffect);
    return !returning.get(guard) && isFallback ? undefined : { handler: { task }, since };
  }

  return {
    workflow,
    text: code,
    tasks: [...new Set(calls.filter(({ isStep }) => isStep).map(({ name }) => name))],
    handlers: [],
    definitionOf: () => undefined,
    errorsAround: () => errors,
    eventsFor: (type) => [{ type }],
    earlyEnd,
    locate({ task }) {
      const lines = fileText.split('\n');
      const start = Math.max(
        0,
        lines.findIndex((line) => line.includes(`${workflow.name} = workflow`)),
      );
      const marks = [`.${task}(`, `'${task}'`, `"${task}"`];
      const index = lines.findIndex((line, index) => index >= start && marks.some((mark) => line.includes(mark)));
      return file === undefined ? {} : { file, line: Math.max(index, start) + 1 };
    },
  };
}
