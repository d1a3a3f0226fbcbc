import { realpathSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { createPathsMatcher, getTsconfig, type TsConfigJson } from 'get-tsconfig';
import { messageOf } from '../core/failure.ts';

// What a user's tsconfig.json says about a module. The loader and Temporal's bundler must agree on it.

export interface Jsx {
  runtime: 'automatic' | 'classic';
  importSource?: string;
  pragma?: string;
  pragmaFrag?: string;
}

export interface Project {
  /** The nearest tsconfig.json. */
  file?: string;
  /** With those that it inherits. */
  options: TsConfigJson.CompilerOptions;
  /** The places that `paths` and `baseUrl` give for an import. Absent if it has neither. */
  placesOf?: (specifier: string) => string[];
  /** Why it is not used. A production install often lacks the package that it extends, and may not need it. */
  unreadable?: string;
}

export const SOURCE_FILE = /\.([cm]?[jt]s|[jt]sx)$/;

const ENDINGS = ['.ts', '.js', '.tsx', '.jsx', '.mts', '.mjs', '.cts', '.cjs', '.json'];

export function projectOf(module: string): Project {
  try {
    const found = getTsconfig(dirname(module));
    if (!found) return { options: {} };
    const placesOf = createPathsMatcher(found) ?? undefined;
    return { file: found.path, options: found.config.compilerOptions ?? {}, placesOf };
  } catch (error) {
    return { options: {}, unreadable: `its tsconfig.json was not used: ${messageOf(error)}` };
  }
}

/** Under the names that both Babel and SWC have for these settings. */
export function jsxOf({ options }: Project): Jsx {
  const { jsx, jsxImportSource, jsxFactory = 'React.createElement', jsxFragmentFactory = 'React.Fragment' } = options;
  return jsx === 'react' || (options.jsxFactory && !jsxImportSource)
    ? { runtime: 'classic', pragma: jsxFactory, pragmaFrag: jsxFragmentFactory }
    : { runtime: 'automatic', importSource: jsxImportSource ?? 'react' };
}

/** The file that an import of this path means. TypeScript's imports leave the ending out, or name the compiled file. */
export function moduleAt(path: string): string | undefined {
  const candidates = [
    path,
    ...ENDINGS.map((ending) => path + ending),
    ...ENDINGS.map((ending) => `${path}/index${ending}`),
    ...['ts', 'tsx'].map((ending) => path.replace(/jsx?$/, ending)),
  ];
  for (const candidate of candidates) {
    try {
      if (statSync(candidate).isFile()) return realpathSync(candidate);
    } catch {
      // The next ending may be the right one.
    }
  }
  return undefined;
}

/** The file that the project's `paths` or `baseUrl` give for an import, if they give one. */
export const aliasedModule = ({ placesOf }: Project, specifier: string): string | undefined =>
  placesOf?.(specifier)
    .map(moduleAt)
    .find((file) => file !== undefined);
