import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { EngineError } from '../core/engine-error.ts';
import { messageOf } from '../core/failure.ts';
import { whereIn } from '../hosts/journal/stacks.ts';
import { projectOf } from '../hosts/project.ts';
import { IS_BUNDLED } from '../steps/package-files.ts';

async function importNatively(path: string): Promise<unknown> {
  const namespace = (await import(pathToFileURL(path).href)) as { default?: unknown };
  // Node's namespace has only the CommonJS exports that it detects statically. `require.cache` has the whole
  // `module.exports`.
  const require = createRequire(path);
  const cached = require.cache[require.resolve(path)];
  return cached && cached.exports === namespace.default ? namespace.default : namespace;
}

/** Runs a JavaScript or TypeScript module, and gives its exports. Those of CommonJS are its `module.exports`. */
export async function exportsOfModule(file: string): Promise<object> {
  const path = resolve(file);
  // In a bundle, only the compiler can give a module the bundled `unwind/workflow`.
  const project = /\.[cm]?js$/.test(file) && !IS_BUNDLED ? undefined : projectOf(path);
  try {
    const exports = project ? (await import('./compiling.ts')).importCompiled(path, project) : importNatively(path);
    return Object(await exports) as object;
  } catch (cause) {
    const place = cause instanceof Error && whereIn(cause.stack ?? '');
    const more = [place && `  at ${place}`, project?.unreadable].filter(Boolean);
    throw new EngineError('invalid', [`cannot load ${file}: ${messageOf(cause)}`, ...more].join('\n'), { cause });
  }
}
