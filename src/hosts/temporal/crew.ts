import { EngineError } from '../../core/engine-error.ts';
import { withTemporal } from './options.ts';
import type { Replayer } from './worker/replayer.ts';
import type { Place, RunningWorker } from './worker/worker.ts';

/** An engine's worker and its replayer. Both are slow to load, and a client needs neither. */
export class Crew {
  hasFailed = false;
  private worker: RunningWorker | undefined;
  private starting: Promise<void> | undefined;
  private takesSteps = false;
  private replaying: Promise<Replayer> | undefined;
  private readonly retired: RunningWorker[] = [];
  private isClosed = false;

  constructor(
    private readonly place: Place,
    private readonly onFailure: (error: EngineError) => void,
  ) {}

  /** Starts a worker, unless one that does as much is running. */
  work({ takesSteps = true } = {}): Promise<void> {
    if (this.isClosed) return Promise.reject(new EngineError('unavailable', 'the engine is closed'));
    if (this.starting && (this.takesSteps || !takesSteps)) return this.starting;
    const earlier = this.starting?.catch(() => {});
    this.takesSteps = takesSteps;
    const starting = (this.starting = (earlier ?? Promise.resolve()).then(() => this.replaceWorker(takesSteps)));
    starting.catch(() => this.starting === starting && (this.starting = undefined));
    return starting;
  }

  replayer(): Promise<Replayer> {
    return (this.replaying ??= withTemporal(import('./worker/replayer.ts')).then(({ openReplayer }) =>
      openReplayer(this.place),
    ));
  }

  async stop(grace: number): Promise<void> {
    this.isClosed = true;
    await this.starting?.catch(() => {});
    await Promise.all([
      this.worker?.stop(grace),
      this.replaying?.then(
        (replayer) => replayer.close(),
        () => {},
      ),
    ]);
  }

  async disconnect(): Promise<void> {
    for (const worker of [...this.retired, this.worker]) await worker?.connection.close();
  }

  private async replaceWorker(takesSteps: boolean): Promise<void> {
    const { server } = this.place;
    const { startWorker } = await withTemporal(import('./worker/worker.ts'));
    if (this.worker) {
      await this.worker.stop(0);
      this.retired.push(this.worker);
      this.worker = undefined;
    }
    const worker = (this.worker = await startWorker(this.place, takesSteps));
    // Only a start that goes through the worker's own connection can hand it the first task.
    server.client = server.clientOn(worker.connection);
    worker.ended.catch((cause: unknown) => {
      this.hasFailed = true;
      this.onFailure(new EngineError('unavailable', 'the worker has failed', { cause }));
    });
  }
}
