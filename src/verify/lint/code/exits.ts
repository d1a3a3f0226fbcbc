import type { TryStatement } from '@babel/types';
import { around, isFunction, type Spot } from './syntax.ts';

/** A `return` in a `catch`, which completes the run. */
export interface Exit {
  spot: Spot;
  /** The function has more to do after the `try`. */
  skipsCode: boolean;
}

/** Each `try` among the nodes of a workflow whose `catch` returns from the workflow's own function. */
export function exitsIn(spots: Spot[]): Map<TryStatement, Exit> {
  const exits = new Map<TryStatement, Exit>();
  const statements = spots.filter(({ node }) => /Statement|Declaration/.test(node.type));
  for (const spot of statements.filter(({ node }) => node.type === 'ReturnStatement')) {
    const outer = around(spot).map(({ node }) => node);
    const [own, ...nested] = outer.filter(isFunction);
    for (const node of nested.length === 0 ? outer : []) {
      if (node.type !== 'TryStatement' || !outer.includes(node.handler!)) continue;
      const skipsCode = statements.some((other) => other.node.start! >= node.end! && other.node.end! <= own!.end!);
      exits.set(node, { spot, skipsCode });
    }
  }
  return exits;
}
