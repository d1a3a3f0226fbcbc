import type { WaitQueues } from '../../shared/wait-queue.ts';
import type { Runtime } from '../running/runtime.ts';

/**
 * One dependency's waiters are stored as several queues, which move apart: virtual time has limiters of its own, steps
 * that fail fast must all hear of an open breaker, wherever they are in the queue, and tenants take turns.
 */
export interface StoredQueue {
  dependency: string;
  isVirtual: boolean;
  failFast: boolean;
  /** A hash. */
  tenant: string | undefined;
}

/** The name is part of the stored format. */
export const nameOfStoredQueue = ({ dependency, isVirtual, failFast, tenant }: StoredQueue): string =>
  JSON.stringify([dependency, isVirtual, failFast, ...(tenant === undefined ? [] : [tenant])]);

export function storedQueueNamed(name: string): StoredQueue {
  const [dependency, isVirtual, failFast, tenant] = JSON.parse(name) as [string, boolean, boolean, string?];
  return { dependency, isVirtual, failFast, tenant };
}

export const waitQueuesOf = (runtime: Runtime, { isVirtual }: StoredQueue): WaitQueues =>
  isVirtual ? runtime.virtualWaitQueues : runtime.waitQueues;
