import { createHash } from 'node:crypto';
import { join } from 'node:path';
import type { Node, StringLiteral } from '@babel/types';
import envPaths from 'env-paths';
import { aliasedModule, type Jsx, jsxOf, type Project } from '../hosts/project.ts';
import { IS_BUNDLED } from '../steps/package-files.ts';

// jiti compiles with Babel. The two plugins here make up for where that differs from TypeScript.

/** Babel drops an import that only JSX uses, unless the file names it in a pragma. */
const withPragmas = ({ pragma, pragmaFrag }: Jsx) => ({
  pre({ ast }: { ast: { comments: object[] } }) {
    const pragmas = [`@jsx ${pragma}`, `@jsxFrag ${pragmaFrag}`];
    ast.comments.unshift(...pragmas.map((value) => ({ type: 'CommentBlock', value })));
  },
});

/** `./mail.js` may mean `mail.tsx`, which jiti finds only for an import with no ending. */
function withoutEndings(project: Project) {
  function StringLiteral({ node, key, parent }: { node: StringLiteral; key: unknown; parent: Node }): void {
    const isImport = key === 'source' || (parent.type === 'CallExpression' && parent.callee.type === 'Import');
    const [, name] = /^(.+)\.js$/.exec(node.value) ?? [];
    if (isImport && name && (/^\.\.?\//.test(name) || aliasedModule(project, name))) node.value = name;
  }
  const Program = (program: { traverse(visitor: object): void }) => program.traverse({ StringLiteral });
  return { visitor: { Program } };
}

/** jiti's cache key ignores the JSX settings, so any settings other than the default get their own cache folder. */
function cacheFor(jsx: Jsx): { fsCache?: string } {
  if (jsx.importSource === 'react') return {};
  const name = createHash('sha256').update(JSON.stringify(jsx)).digest('hex').slice(0, 16);
  return { fsCache: join(envPaths('unwind', { suffix: '' }).cache, 'modules', name) };
}

/** Runs a module in TypeScript or with JSX, and gives its exports. */
export async function importCompiled(path: string, project: Project): Promise<unknown> {
  // jiti's usual entry loads Babel from a file, on first need. Its static entry can be bundled, but is slower to load.
  const { createJiti } = await (IS_BUNDLED ? import('jiti/static') : import('jiti'));
  const jsx = jsxOf(project);
  const plugins = [withoutEndings(project), ...(jsx.runtime === 'classic' ? [withPragmas(jsx)] : [])];
  return createJiti(path, {
    interopDefault: false,
    tsconfigPaths: project.placesOf !== undefined,
    jsx,
    // A bundled application need not have this package installed.
    virtualModules: IS_BUNDLED ? { 'unwind/workflow': await import('../workflow/index.ts') } : undefined,
    transformOptions: { babel: { plugins } },
    ...cacheFor(jsx),
  }).import(path);
}
