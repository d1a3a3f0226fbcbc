import type { Secrets } from '../../../steps/secrets.ts';
import type { Time } from '../../../steps/time.ts';
import type { HostSetup } from '../../backend.ts';
import type { Committer } from '../storage/committer.ts';
import type { Owners } from '../storage/owners.ts';
import type { Store } from '../storage/store.ts';
import type { Isolation } from '../../shared/isolation.ts';
import type { WaitQueues } from '../../shared/wait-queue.ts';
import type { CrashGuard } from './crash-guard.ts';

/** What all the runs of a process share. */
export interface Runtime extends Omit<HostSetup, 'secrets'> {
  time: Time;
  store: Store;
  committer: Committer;
  owners: Owners;
  crashGuard: CrashGuard;
  secrets: Secrets;
  waitQueues: WaitQueues;
  /** For runs under virtual time, whose clocks would keep a breaker shut for days of real time. */
  virtualWaitQueues: WaitQueues;
  isolation: Isolation;
}
