import { EngineError } from '../core/engine-error.ts';
import { messageOf } from '../core/failure.ts';

interface OptionalPeer<Module> {
  /** The feature that needs the package, for the error. */
  neededBy: string;
  /** The arguments of `npm install`. */
  install: string;
  load: (explain: (cause: unknown) => never) => Promise<Module>;
  /** Makes the error for a missing package. The default is an EngineError with the code `unavailable`. */
  toError?: (message: string) => Error;
}

/**
 * Gives a function that imports an optional peer dependency on first use.
 *
 * Write `load` as `(explain) => import('name').catch(explain)`, and import only types from the package elsewhere.
 * In that form a bundler includes the package if it is installed, and otherwise leaves the import to run time. It
 * reports an error for a static import of a missing package, and for a dynamic import with no `catch`.
 */
export function optionalPeer<Module>({
  neededBy,
  install,
  load,
  toError,
}: OptionalPeer<Module>): () => Promise<Module> {
  function explain(cause: unknown): never {
    if (!/^Cannot find (package|module) /.test(messageOf(cause))) throw cause;
    const message = `${neededBy} needs a package that is not installed. To install it: npm install ${install}`;
    throw toError?.(message) ?? new EngineError('unavailable', message, { cause });
  }
  let loaded: Module | undefined;
  return async () => (loaded ??= await load(explain));
}
