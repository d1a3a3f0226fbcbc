import type { Node, TryStatement } from '@babel/types';
import type { LoadedWorkflow } from '../../../hosts/backend.ts';
import { declares } from '../../lint/code/bindings.ts';
import { follow, functionOf, type Site } from '../../lint/code/follow.ts';
import type { WorkflowCode } from '../../lint/code/module.ts';
import { Sources } from '../../lint/code/sources.ts';
import { around, isCall, isFunction, nameOf, type Spot, spotsIn } from '../../lint/code/syntax.ts';
import type { Defaults } from '../../lint/policies.ts';

/** A place where the workflow calls a step or a child, or waits for a message. */
export interface CallSite {
  name: string;
  site: Site;
  /** The nearest `try` that has a `catch` for it. */
  guard?: TryStatement;
  /** Its error may be caught, by a `try` or by whatever is done with its promise. */
  mayBeCaught: boolean;
}

export interface ReadCode extends WorkflowCode {
  /** Whether the function was found in its source file, so that line numbers refer to that file. */
  isInFile: boolean;
  /** The text of the function and of its helpers. */
  text: string;
  calls: CallSite[];
}

function sourcesOf(text: string, file?: string): Sources {
  try {
    return new Sources(text, file);
  } catch {
    // A bound function, say, has no text to read.
    return new Sources('');
  }
}

/** The name that a value is given, by a declaration or, in CommonJS, as a member of the exports. */
function nameGivenBy(node: Node): string | undefined {
  if (node.type === 'VariableDeclarator') return nameOf(node.id);
  if (node.type === 'ObjectProperty') return nameOf(node.key);
  return node.type === 'AssignmentExpression' ? nameOf(node.left).replace(/^(module\.)?exports\./, '') : undefined;
}

function findDefinition({ root: { program, text } }: Sources, name: string): Spot | undefined {
  return spotsIn(program).find(({ node, parent }) => {
    if (!isCall(node, /^workflow$/)) return false;
    const given = nameGivenBy(parent!.node);
    const isDefault = parent!.node.type === 'ExportDefaultDeclaration' || given === 'module.exports';
    return isDefault ? !text.includes(`const ${name} `) : given === name;
  });
}

/** The name under which a call shows in a schedule. */
export function nameOfCall({ node, step }: Site): string | undefined {
  if (step) return step.name === '?' ? undefined : step.name;
  const [first] = isCall(node, /(^|\.)(receive|onSignal|child)$/) ? node.arguments : [];
  // A child that is given as a value is most often imported under its own name.
  const child = first?.type === 'Identifier' && isCall(node, /(^|\.)child$/) ? first.name : undefined;
  return first?.type === 'StringLiteral' ? first.value : isCall(node, /(^|\.)until$/) ? 'until' : child;
}

function isAwaitedOutright(call: Site): boolean {
  const fn = functionOf(call);
  if (call.parent !== fn && !/Await|Return/.test(call.parent!.node.type)) return false;
  return !fn || !functionOf(fn) || (fn.given !== undefined && isAwaitedOutright(fn.parent!));
}

function callAt(site: Site): CallSite[] {
  const name = nameOfCall(site);
  if (name === undefined) return [];
  const outer = around(site).map((one) => one.node);
  const guard = outer.find(
    (one): one is TryStatement => one.type === 'TryStatement' && !!one.handler && outer.includes(one.block),
  );
  return [{ name, site, guard, mayBeCaught: !!guard || !isAwaitedOutright(site) }];
}

/** Whether the call's whole result is a condition, as in `if (!(await steps.take()))`, directly or through a variable. */
export function isCondition(call: Site, sites: Site[]): boolean {
  const isTested = ({ node, parent }: Site) =>
    parent!.node.type === 'UnaryExpression'
      ? parent!.node.operator === '!'
      : 'test' in parent!.node && parent!.node.test === node;
  if (call.parent?.node.type !== 'AwaitExpression') return false;
  const use = call.parent.parent!.node;
  if (use.type !== 'VariableDeclarator' || use.id.type !== 'Identifier') return isTested(call.parent);
  return sites
    .slice(call.last + 1, functionOf(call)!.last + 1)
    .some((site) => site.node.type === 'Identifier' && declares(use.id, site.node.name) && isTested(site));
}

/**
 * Reads the workflow's function. If it is found in its source file, it is read there with the helpers that it calls.
 * Otherwise there is only the compiled function's text.
 */
export function readCode(
  { name, code = '' }: LoadedWorkflow,
  defaults: Defaults,
  file?: string,
  fileText = '',
): ReadCode {
  const inFile = sourcesOf(fileText, file);
  const definition = findDefinition(inFile, name);
  const found = definition && follow(inFile, definition);
  const isInFile = !!found?.sites.some(({ node }) => isFunction(node));
  const sources = isInFile ? inFile : sourcesOf(`(${code})`);
  const { sites } = isInFile ? found! : follow(sources, sources.root.program);
  const isOwn = (node: Node) =>
    sources.of(node) === sources.root && node.start! >= sites[0]!.node.start! && node.end! <= sites[0]!.node.end!;
  const helpers = new Set(sites.flatMap(({ node, home }) => (home && !isOwn(node) ? node : [])));
  const text = isInFile ? [sites[0]!.node, ...helpers].map((node) => sources.textOf(node)).join('\n') : code;
  return { isInFile, text, sites, sources, defaults, calls: sites.flatMap(callAt) };
}
