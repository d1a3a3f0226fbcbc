import { IllegalStateError } from '@temporalio/common';
import { DefaultLogger, type LogEntry, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import { EngineError } from '../../../core/engine-error.ts';
import type { HostSetup } from '../../backend.ts';

let log: HostSetup['log'] | undefined;

/** The SDK's details may hold users' text, so of those only the engine's own errors are logged. */
function onError({ message, meta }: LogEntry): void {
  const cause: unknown = meta?.error;
  const reason = cause instanceof EngineError && !message.includes(cause.message) ? `: ${cause.message}` : '';
  const run = typeof meta?.workflowId === 'string' ? meta.workflowId : undefined;
  log?.({ at: new Date().toISOString(), level: 'error', run, message: `Temporal's SDK: ${message}${reason}` });
}

/** Keeps the SDK from taking the process's signals and its stderr. The runtime logs to the latest engine. */
export function installRuntime(setup: HostSetup): void {
  ({ log } = setup);
  try {
    Runtime.install({
      logger: new DefaultLogger('ERROR', onError),
      shutdownSignals: [],
      telemetryOptions: {
        logging: { filter: makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' }), forward: {} },
      },
    });
  } catch (error) {
    // A runtime is already installed, perhaps with the application's own settings.
    if (!(error instanceof IllegalStateError)) throw error;
  }
}
