import type { Secrets } from '../../../steps/secrets.ts';
import type { Time } from '../../../steps/time.ts';
import type { Store } from '../../../store/store.ts';
import type { HostSetup } from '../../backend.ts';
import type { Isolation } from '../../shared/isolation.ts';
import type { WaitQueues } from '../../shared/wait-queue.ts';
import type { Committer } from '../storage/committer.ts';
import type { Definitions } from '../storage/definitions.ts';
import type { Records } from '../storage/records.ts';
import type { CrashGuard } from './crash-guard.ts';

/** What all the runs of a process share. */
export interface Runtime extends Omit<HostSetup, 'secrets'> {
  time: Time;
  /** Whether `time` is a test's, which stands still until it is moved. */
  isSimulated: boolean;
  /** For reading. Every write goes through the committer. */
  store: Store;
  committer: Committer;
  records: Records;
  definitions: Definitions;
  crashGuard: CrashGuard;
  secrets: Secrets;
  /** Their limits hold across all the processes of the database. */
  waitQueues: WaitQueues;
  /** For runs under virtual time, whose clocks would keep a breaker open for days of real time. */
  virtualWaitQueues: WaitQueues;
  isolation: Isolation;
}
