import type { CallExpression, Node } from '@babel/types';
import type { Defaults } from '../policies.ts';
import type { RuleName } from '../rules.ts';
import { around, isCall, nameOf, type Spot, valueAt } from './syntax.ts';

export interface CodeIssue {
  rule: RuleName;
  spot: Spot;
  /** Where it is shown, if not at the spot's start. */
  at?: Node;
  message: string;
}

export interface Module {
  spots: Spot[];
  /** The nodes inside a `workflow(...)` call. */
  inWorkflow: Set<Spot>;
  /** Absent when the steps module was not given. */
  defaults?: Defaults;
}

export type CodeCheck = (module: Module) => Iterable<CodeIssue>;

export const isStepCall = (spot: Spot): spot is Spot<CallExpression> => isCall(spot.node, /(^|\.)steps\.\w+$/);

export const stepNameOf = ({ node }: Spot<CallExpression>): string => nameOf(node.callee).split('.').at(-1)!;

/** Whether it is in a scope that has a timeout, or in a race that a timer may win. */
export const hasDeadline = (spot: Spot): boolean =>
  around(spot).some(({ node }) =>
    isCall(node, /\.scope$/) ? valueAt(node.arguments[1], 'timeout') : isCall(node, /\.(race|any)$/),
  );
