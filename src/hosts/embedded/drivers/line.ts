import type { WaitQueue } from '../../shared/wait-queue.ts';
import type { Runtime } from '../running/runtime.ts';

/**
 * One dependency's callers are stored as several lines, which move apart: virtual time has limiters of its own, and callers
 * that fail fast must all hear of an open breaker, wherever they stand.
 */
export interface Line {
  dependency: string;
  isVirtual: boolean;
  failFast: boolean;
}

/** This is stored. */
export const nameOfLine = ({ dependency, isVirtual, failFast }: Line): string =>
  JSON.stringify([dependency, isVirtual, failFast]);

export function lineNamed(name: string): Line {
  const [dependency, isVirtual, failFast] = JSON.parse(name) as [string, boolean, boolean];
  return { dependency, isVirtual, failFast };
}

export const waitQueueOf = (runtime: Runtime, { dependency, isVirtual }: Line): WaitQueue =>
  (isVirtual ? runtime.virtualWaitQueues : runtime.waitQueues).of(dependency);
