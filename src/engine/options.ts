import { EngineError } from '../core/engine-error.ts';
import { suggestion } from '../core/suggest.ts';

/**
 * Callers may not be type checked. Ignoring a misspelt `ID` would start a second run, and ignoring `dryrun` would
 * delete runs.
 */
export function refuseUnknownOptions<Options extends object>(
  call: string,
  options: Options,
  known: readonly (keyof NoInfer<Options> & string)[],
): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options))
    throw new EngineError('invalid', `${call} takes its options as an object, with any of ${known.join(', ')}`);
  const unknown = Object.keys(options).find((name) => !(known as readonly string[]).includes(name));
  if (unknown !== undefined)
    throw new EngineError('invalid', `${call} has no option ${JSON.stringify(unknown)}${suggestion(unknown, known)}`);
}
