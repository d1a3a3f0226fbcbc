import type { CallExpression, NewExpression, Node } from '@babel/types';
import { Bindings } from './bindings.ts';
import type { Sources } from './sources.ts';
import { around, childrenOf, isCall, isFunction, nameOf, type Spot, spotsIn, unwrapped } from './syntax.ts';

/** A node that a workflow reaches. A helper's nodes are inside each call of it, as if they were written there. */
export interface Site<Kind extends Node = Node> extends Spot<Kind> {
  parent?: Site;
  /** Its place among the workflow's sites, and that of the last site inside it. */
  first: number;
  last: number;
  /** Set for the call of a step, with its options written out. */
  step?: { name: string; options: Node | undefined };
  /** Set for a call by which a helper calls itself: the site of the helper. */
  reenters?: Site;
}

/** Code that may call steps, and whose text was not found. */
export interface Unfollowed {
  node: Node;
  message: string;
}

export interface Followed {
  /** In the order of the text, with each helper read at its call. */
  sites: Site[];
  unfollowed: Unfollowed[];
}

/** Helpers that each call the next one twice would otherwise double the work with every few lines. */
const MOST_SITES = 200_000;
const DEEPEST_HELPER = 30;

const STEP = /(?:^|\.)steps\.([\w$]+|\?)$/;

class Follower implements Followed {
  readonly sites: Site[] = [];
  readonly unfollowed: Unfollowed[] = [];
  private readonly bindings: Bindings;
  /** The functions that have been read at a call. */
  private readonly called = new Set<Node>();
  private readonly open = new Map<Node, Site>();

  constructor(sources: Sources) {
    this.bindings = new Bindings(sources);
  }

  visit(spot: Spot, parent?: Site): void {
    const site: Site = { ...spot, parent, first: this.sites.length, last: Infinity };
    const { node } = site;
    this.sites.push(site);
    if (node.type === 'NewExpression')
      this.checkUnknown(
        site as Site<NewExpression>,
        node.arguments.map((one) => ({ node: one, parent: site })),
      );
    if (node.type === 'CallExpression') this.visitCall(site as Site<CallExpression>);
    else for (const child of childrenOf(node)) if (!this.isReadAtCalls(child, site)) this.visit({ node: child }, site);
    site.last = this.sites.length - 1;
  }

  private visitCall(site: Site<CallExpression>): void {
    const { bindings } = this;
    const { callee } = site.node;
    const given = site.node.arguments.map((node) => ({ node, parent: site }));
    const target = { node: callee, parent: site };
    const name = [bindings.pathOf(target), nameOf(callee)].map((path) => STEP.exec(path)?.[1]).find(Boolean);
    const helper = name ? undefined : bindings.functionAt(target);
    if (name) site.step = { name, options: given[1] && bindings.writtenOut(given[1]) };
    if (name === '?') this.miss(site, 'the name of this step is computed, so its policy is not known');
    else if (!name && !helper) this.checkUnknown(site, given);

    if (!isFunction(unwrapped(callee))) this.visit({ node: callee }, site);
    const functions = given.map((argument) => (name ? undefined : bindings.functionAt(argument)));
    for (const [index, { node }] of given.entries()) if (!functions[index]) this.visit({ node }, site);
    const callbacks = functions.filter((one) => one !== undefined);
    for (const { node } of callbacks) this.called.delete(node);
    if (helper) this.enter(site, { ...helper, given });
    // A callback that no helper was seen to call, such as that of a scope, is read where it is passed.
    for (const callback of callbacks) if (!this.called.has(callback.node)) this.enter(site, callback);
  }

  private enter(call: Site<CallExpression>, { node, parent, given }: Spot): void {
    const outer = this.open.get(node);
    this.called.add(node);
    // A helper that is given another callback does other work, as with a retry inside a retry.
    const isSame = (one: Spot) => !isFunction(one.node) || outer!.given?.some((other) => other.node === one.node);
    if (outer && (given ?? []).every(isSame)) call.reenters = outer;
    else if (this.sites.length > MOST_SITES || around(call).filter(({ home }) => home).length > DEEPEST_HELPER)
      this.miss(call, `${nameOf(call.node.callee)} was not read, since the helpers are too many or too deep`);
    else {
      const first = this.sites.length;
      const site: Site = { node, parent: call, home: parent, given, first, last: Infinity };
      this.sites.push(site);
      this.open.set(node, site);
      for (const child of childrenOf(node)) this.visit({ node: child }, site);
      site.last = this.sites.length - 1;
      if (outer) this.open.set(node, outer);
      else this.open.delete(node);
    }
  }

  /** Whether the node defines a local function that its block calls or passes on by name. */
  private isReadAtCalls(node: Node, parent: Site): boolean {
    const isVariable = node.type === 'VariableDeclarator' && node.init && isFunction(unwrapped(node.init));
    const name = (isVariable || node.type === 'FunctionDeclaration') && node.id ? nameOf(node.id) : undefined;
    if (name === undefined) return false;
    const uses = (call: Node) =>
      call.type === 'CallExpression' && [call.callee, ...call.arguments].some((part) => nameOf(part) === name);
    const block = isVariable ? parent.parent! : parent;
    return spotsIn({ node: block.node }).some(
      (spot) => uses(spot.node) && !(spot.node.start! >= node.start! && spot.node.end! <= node.end!),
    );
  }

  /** Reports a function whose text is not at hand, if it is given the means to call steps. */
  private checkUnknown(site: Site<CallExpression | NewExpression>, given: Spot[]): void {
    const { bindings } = this;
    const parts = given.flatMap((spot): Spot | Spot[] =>
      spot.node.type === 'ObjectExpression'
        ? spot.node.properties.map((one) => ({ node: 'value' in one ? one.value : one, parent: site }))
        : spot,
    );
    const means = parts.find((part) => this.isRun(part));
    const takesBody = isCall(site.node, /^workflow$|\.scope$/) && given.length > 0;
    if (means) this.miss(site, `${nameOf(site.node.callee)} is given ${nameOf(means.node)}, and was not read`);
    else if (takesBody && !given.some((one) => bindings.functionAt(one)))
      this.miss(site, `the function of this ${nameOf(site.node.callee).split('.').at(-1)} was not read`);
  }

  private isRun(spot: Spot): boolean {
    const { spot: found, keys } = this.bindings.resolve(spot);
    if (keys.length > 0) return keys.at(-1) === 'steps';
    const isFirstOfWorkflow = ({ node, parent }: Spot) =>
      'params' in node && node.params[0] === found.node && parent && isCall(parent.node, /^workflow$|\.scope$/);
    return found.node.type === 'Identifier' && (found.node.name === 'run' || around(spot).some(isFirstOfWorkflow));
  }

  private miss({ node }: Site, message: string): void {
    if (!this.unfollowed.some((one) => one.node === node)) this.unfollowed.push({ node, message });
  }
}

/** Reads a workflow, from its `workflow(...)` call or from its function, with the helpers that it calls. */
export function follow(sources: Sources, { node, parent }: Spot): Followed {
  const follower = new Follower(sources);
  follower.visit({ node, home: parent });
  return follower;
}

export const contains = (outer: Site, inner: Site): boolean => outer.first <= inner.first && inner.first <= outer.last;

/** The innermost function around a site. */
export const functionOf = (site: Site): Site | undefined => around(site).find(({ node }) => isFunction(node));
