import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import { EngineError } from '../core/engine-error.ts';
import { standInForCrypto } from '../hosts/embedded/containment/crypto.ts';
import { CODE_URL, IS_BUNDLED } from '../steps/package-files.ts';
import type { Engine } from './engine.ts';
import type { EngineOptions } from './open.ts';

// A module of steps imports this package for `Failure`, and should not have to wait for the whole engine to load.

// This cannot be deferred: a library that is imported next may keep a reference to `randomUUID`, or fill a pool of
// random bytes.
standInForCrypto();

/** Temporal's SDK reads this package's files from disk, so on Temporal a bundled application uses the installed package. */
export function installedPackageUrl(entry = 'unwind'): string {
  try {
    return pathToFileURL(createRequire(CODE_URL).resolve(entry)).href;
  } catch (cause) {
    const message = "to run on Temporal, a bundled application needs unwind and Temporal's SDK installed beside it";
    throw new EngineError('unavailable', message, { cause });
  }
}

/**
 * Opens an engine, which carries on the unfinished runs of its workflows and keeps the process alive until it is closed.
 *
 * ```ts
 * const engine = await openEngine({ db: 'runs.db', workflows: ['checkout.yaml'], steps });
 * const run = await engine.start('checkout', order, { id: 'order-42' });
 * await run.result();
 * ```
 */
export async function openEngine(options: EngineOptions = {}): Promise<Engine> {
  const importing = IS_BUNDLED && options?.temporal ? import(installedPackageUrl()) : import('./open.ts');
  return ((await importing) as { openEngine: typeof openEngine }).openEngine(options);
}
