import type { Run } from '../../core/run.ts';
import type { Settings } from '../definition.ts';
import { Activation } from './activation.ts';

/** For expressions that are evaluated when a file is loaded. They can name `$secrets`, and nothing of a run. */
export function loadTimeActivation(settings: Settings, nonce: string, now: number): Activation {
  const info = { id: '', workflow: '', nonce, input: null, startedAt: now };
  const run = { host: { now: () => now } } as Run;
  const context = { run, settings, origin: { info, state: { context: {} } }, variables: {} };
  return new Activation({ name: '', pointer: '/', definition: null }, context, '', null, { startedAt: now });
}
