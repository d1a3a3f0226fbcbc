import { Worker } from 'node:worker_threads';
import { VERSION } from '../../../core/version.ts';
import { builtFile } from '../../built.ts';
import type { Parcel } from './run-change.ts';
import { MIGRATIONS } from './schema.ts';

export interface ThreadSetup {
  file: string;
  /** Nothing is written unless the database still lists this owner. */
  owner: string;
}

/** The thread loads its code from disk, where an upgrade may have replaced it since the process started. */
export const RELEASE = `${VERSION}, format ${MIGRATIONS.length}`;

/** Undefined if nothing was written. `took` is the parcel's share of its commit, in milliseconds. */
export type Reply = { keys: number[]; took: number } | undefined;

/** Commits runs' changes on a second thread, in the order given. */
export class CommitThread {
  /** False until it has opened the database, and for good if it cannot. The engine does without it then. */
  isReady = false;
  /** Nobody knows whether that commit is on disk, so nothing may be written after it. */
  diedInCommit = false;
  private readonly worker: Worker;
  private readonly exited: Promise<void>;
  private readonly answers: ((reply: Reply) => void)[] = [];

  constructor(setup: ThreadSetup, onError: (error: Error) => void) {
    // The application's loaders and preloads are not for this thread.
    this.worker = new Worker(builtFile('hosts/embedded/storage/commit-worker.js'), {
      workerData: { ...setup, release: RELEASE },
      execArgv: [],
      env: {},
      resourceLimits: { maxYoungGenerationSizeMb: 4 },
    });
    this.worker.on('error', onError);
    this.worker.on('message', (replies: Reply[]) => {
      this.isReady = true;
      for (const reply of replies) this.answers.shift()!(reply);
    });
    this.exited = new Promise((resolve) =>
      this.worker.once('exit', () => {
        this.isReady = false;
        this.diedInCommit = this.answers.length > 0;
        for (const answer of this.answers.splice(0)) answer(undefined);
        resolve();
      }),
    );
  }

  commit(parcel: Parcel): Promise<Reply> {
    if (!this.isReady) return Promise.resolve(undefined);
    this.worker.postMessage(parcel);
    return new Promise((resolve) => this.answers.push(resolve));
  }

  /** Call it when every commit has been answered. */
  close(): Promise<void> {
    this.worker.postMessage('close');
    return this.exited;
  }
}
