import type { Client } from '@temporalio/client';
import { EngineError } from '../../core/engine-error.ts';
import type { HostContext } from './context.ts';
import { withTemporal } from './options.ts';
import type { Replayer } from './worker/replayer.ts';
import type { RunningWorker } from './worker/worker.ts';

/** Starts an engine's worker and its replayer on first use. Both are slow to load, and a client needs neither. */
export class WorkerManager {
  hasFailed = false;
  private worker: RunningWorker | undefined;
  private starting: Promise<Client> | undefined;
  private takesSteps = false;
  private replaying: Promise<Replayer> | undefined;
  private isClosed = false;

  constructor(
    private readonly host: HostContext,
    private readonly onFailure: (error: EngineError) => void,
  ) {}

  /**
   * Starts a worker, unless a suitable one is running. Resolves with a client on the worker's connection, through which
   * a new workflow's first task goes straight to this worker.
   */
  work({ takesSteps = true } = {}): Promise<Client> {
    if (this.isClosed) return Promise.reject(new EngineError('unavailable', 'the engine is closed'));
    if (this.starting && (this.takesSteps || !takesSteps)) return this.starting;
    const earlier = this.starting?.catch(() => {}) ?? Promise.resolve();
    const starting = earlier.then(() => this.replaceWorker(takesSteps));
    this.takesSteps = takesSteps;
    starting.catch(() => this.starting === starting && (this.starting = undefined));
    return (this.starting = starting);
  }

  replayer(): Promise<Replayer> {
    const open = async () => (await withTemporal(import('./worker/replayer.ts'))).openReplayer(this.host);
    return (this.replaying ??= open());
  }

  async stop(grace: number): Promise<void> {
    this.isClosed = true;
    await this.starting?.catch(() => {});
    await this.worker?.stop(grace);
    await (await this.replaying?.catch(() => {}))?.close();
  }

  async disconnect(): Promise<void> {
    const { worker } = this;
    this.worker = undefined;
    await worker?.connection.close();
  }

  private async replaceWorker(takesSteps: boolean): Promise<Client> {
    const { startWorker } = await withTemporal(import('./worker/worker.ts'));
    await this.worker?.stop(0);
    await this.disconnect();
    const worker = (this.worker = await startWorker(this.host, takesSteps));
    worker.ended.catch((cause: unknown) => {
      this.hasFailed = true;
      this.onFailure(new EngineError('unavailable', 'the worker has failed', { cause }));
    });
    return this.host.server.clientOn(worker.connection);
  }
}
