import type { WaitQueue } from '../../shared/wait-queue.ts';
import type { Runtime } from '../running/runtime.ts';

/**
 * One dependency's waiters are stored as several queues, which move apart: virtual time has limiters of its own, and
 * steps that fail fast must all hear of an open breaker, wherever they are in the queue.
 */
export interface StoredQueue {
  dependency: string;
  isVirtual: boolean;
  failFast: boolean;
}

/** The name is part of the stored format. */
export const nameOfStoredQueue = ({ dependency, isVirtual, failFast }: StoredQueue): string =>
  JSON.stringify([dependency, isVirtual, failFast]);

export function storedQueueNamed(name: string): StoredQueue {
  const [dependency, isVirtual, failFast] = JSON.parse(name) as [string, boolean, boolean];
  return { dependency, isVirtual, failFast };
}

export const waitQueueOf = (runtime: Runtime, { dependency, isVirtual }: StoredQueue): WaitQueue =>
  (isVirtual ? runtime.virtualWaitQueues : runtime.waitQueues).of(dependency);
