import type { CoreRun } from '../../../core/run.ts';
import type { drawsOf } from '../../../workflow/draws.ts';

// This is a separate module so that the replacements for `crypto` can load without the engine.

export type Callback = (...args: unknown[]) => unknown;

/** What the promise hooks and the replaced globals use of a `Container`. */
export interface ContainerView {
  readonly isActive: boolean;
  readonly run: CoreRun;
  readonly draws: ReturnType<typeof drawsOf>;
  add(promise: Promise<unknown>): void;
  hasChange(name: string): boolean;
  blame(error: unknown): void;
  contain(callback: Callback): Callback;
}

/** The container whose code is running. */
export const current: { container: ContainerView | undefined } = { container: undefined };

/** The container whose code is running, if that code is handling an input or a query. */
export const activeContainer = (): ContainerView | undefined =>
  current.container?.isActive ? current.container : undefined;
