import { parse } from '@babel/parser';
import type { Node, TryStatement } from '@babel/types';
import type { LoadedWorkflow } from '../../../hosts/backend.ts';
import { type Exit, exitsIn } from '../../lint/code/exits.ts';
import { isStepCall, stepNameOf } from '../../lint/code/module.ts';
import { around, isCall, isFunction, nameOf, type Spot, spotsIn, syntaxOf } from '../../lint/code/syntax.ts';

/** A place where the function calls a step or a child, or waits for a message. */
export interface CallSite {
  name: string;
  isStep: boolean;
  /** The nodes around it, the innermost first. */
  around: Node[];
  line: number;
  /** The nearest `try` that has a `catch` for it. */
  guard?: TryStatement;
  /** Its error may be caught, by a `try` or by whatever is done with its promise. */
  mayBeCaught: boolean;
}

export interface WorkflowCode {
  /** Whether the function was found in its source file, so that line numbers refer to that file. */
  isInFile: boolean;
  text: string;
  calls: CallSite[];
  exits: Map<TryStatement, Exit>;
}

function spotsOf(text: string, file?: string): Spot[] {
  try {
    return spotsIn({
      node: parse(text, { sourceType: 'unambiguous', attachComment: false, plugins: syntaxOf(file) }).program,
    });
  } catch {
    // A bound function, say, has no text to read.
    return [];
  }
}

/** The name that a value is given, by a declaration or, in CommonJS, as a member of the exports. */
function nameGivenBy(node: Node): string | undefined {
  if (node.type === 'VariableDeclarator') return nameOf(node.id);
  if (node.type === 'ObjectProperty') return nameOf(node.key);
  return node.type === 'AssignmentExpression' ? nameOf(node.left).replace(/^(module\.)?exports\./, '') : undefined;
}

function findDefinition(fileText: string, name: string, file: string | undefined): Node | undefined {
  const definition = spotsOf(fileText, file).find(({ node, parent }) => {
    if (!isCall(node, /^workflow$/) || !node.arguments.at(-1)?.type.includes('Function')) return false;
    const given = nameGivenBy(parent!.node);
    const isDefault = parent!.node.type === 'ExportDefaultDeclaration' || given === 'module.exports';
    return isDefault ? !fileText.includes(`const ${name} `) : given === name;
  });
  return definition?.node;
}

function callAt(spot: Spot): CallSite[] {
  const { node } = spot;
  const [first] = isCall(node, /(^|\.)(receive|onSignal|child)$/) ? node.arguments : [];
  // A child that is given as a value is most often imported under its own name.
  const child = first?.type === 'Identifier' && isCall(node, /(^|\.)child$/) ? first.name : undefined;
  const waitsFor = first?.type === 'StringLiteral' ? first.value : isCall(node, /(^|\.)until$/) ? 'until' : child;
  const name = isStepCall(spot) ? stepNameOf(spot) : waitsFor;
  if (name === undefined) return [];
  const outer = around(spot).map((one) => one.node);
  const guard = outer.find(
    (one): one is TryStatement => one.type === 'TryStatement' && !!one.handler && outer.includes(one.block),
  );
  const isAwaitedOutright = /Await|Return/.test(outer[0]!.type) && outer.filter(isFunction).length === 1;
  const mayBeCaught = !!guard || !isAwaitedOutright;
  return [{ name, isStep: waitsFor === undefined, around: outer, line: node.loc!.start.line, guard, mayBeCaught }];
}

/**
 * Reads the workflow's function: from its source file if it can be found there, and otherwise from the compiled
 * function's text.
 */
export function readCode({ name, file, code = '' }: LoadedWorkflow, fileText: string): WorkflowCode {
  const inFile = findDefinition(fileText, name, file);
  const source = inFile ? fileText : `(${code})`;
  const spots = inFile ? spotsIn({ node: inFile }) : spotsOf(source);
  return {
    isInFile: !!inFile,
    text: inFile ? fileText.slice(inFile.start!, inFile.end!) : code,
    calls: spots.flatMap(callAt),
    exits: exitsIn(spots),
  };
}
