import { availableParallelism } from 'node:os';
import { EngineError } from '../../../core/engine-error.ts';
import { messageOf } from '../../../core/failure.ts';
import { MACHINE_TIME } from '../../../steps/time.ts';
import { CommitThread } from '../storage/commit-thread.ts';
import { Committer } from '../storage/committer.ts';
import type { Database } from '../storage/database.ts';
import type { Runtime } from './runtime.ts';

/** The committer of an owner of runs. `onEnd` hears of an error after which it will never write again. */
export function committerFor(
  db: Database,
  { owners, log, time }: Pick<Runtime, 'owners' | 'log' | 'time'>,
  onEnd: (error: Error) => void,
): Committer {
  const say = (level: 'warn' | 'error', message: string) => log({ at: new Date().toISOString(), level, message });
  const warn = (error: unknown) => say('warn', `the second thread for commits has failed: ${messageOf(error)}`);
  const final = (why: string) => new EngineError('unavailable', `${why}: restart it`);
  const deposed = final(`another process took over this one's runs, since its lock file beside ${db.name} was deleted`);
  const lost = final(`this process lost a thread while that was writing to ${db.name}`);
  let thread: CommitThread | undefined;

  return new Committer(db, {
    beforeCommit() {
      if (owners.isDeposed) throw deposed;
      if (thread?.diedInCommit) throw lost;
    },
    onError(error) {
      const isFinal = error === deposed || error === lost;
      say('error', isFinal ? error.message : `${error.message}. Runs wait until it can`);
      if (isFinal) onEnd(error);
    },
    startThread() {
      const { file, id: owner } = owners;
      // A simulated process must do the same each time.
      if (file === undefined || time !== MACHINE_TIME || availableParallelism() < 2) return undefined;
      try {
        return (thread = new CommitThread({ file, owner }, warn));
      } catch (error) {
        return void warn(error);
      }
    },
  });
}
