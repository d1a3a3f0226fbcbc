import { parse } from '@babel/parser';
import type { Node } from '@babel/types';
import type { LoaderContext, sources } from 'webpack';
import { TIME_CHECK } from '../wire/protocol.ts';

// A webpack loader for users' modules, after TypeScript has been compiled. sandbox/time-limit.ts says why.

const CHECK = `globalThis.${TIME_CHECK}?.()`;
const REPEATS = /^(For(In|Of)?|While|DoWhile)Statement$|Function(Declaration|Expression)$|Method$/;

const isNode = (value: unknown): value is Node => typeof (value as Node | null)?.type === 'string';

/** Puts a check at the start of the body of each loop and function. */
function addChecks(node: Node, output: sources.ReplaceSource): void {
  const body = REPEATS.test(node.type) && 'body' in node && isNode(node.body) ? node.body : undefined;
  const isBlock = body?.type === 'BlockStatement';
  const [opening, closing] = node.type === 'ArrowFunctionExpression' ? [`(${CHECK}, `, ')'] : [`{${CHECK};`, '}'];
  if (isBlock) output.insert(body.directives.at(-1)?.end ?? body.start! + 1, `;${CHECK};`);
  else if (body) output.insert(body.start!, opening);
  for (const child of Object.values(node).flat()) if (isNode(child)) addChecks(child, output);
  if (body && !isBlock) output.insert(body.end!, closing);
}

export default function withTimeChecks(this: LoaderContext<object>, code: string, given?: string | object): void {
  const { OriginalSource, ReplaceSource, SourceMapSource } = this._compiler!.webpack.sources;
  const { resourcePath } = this;
  const output = new ReplaceSource(
    given ? new SourceMapSource(code, resourcePath, given as string) : new OriginalSource(code, resourcePath),
  );
  addChecks(parse(code, { sourceType: 'unambiguous', allowReturnOutsideFunction: true, attachComment: false }), output);
  const { source, map } = output.sourceAndMap();
  this.callback(null, source, map ?? undefined);
}
