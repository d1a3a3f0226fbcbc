import type { Container } from './container.ts';

// This is a separate module so that the replacements for `crypto` can load without the engine.

/** The container whose code is running. */
export const current: { container: Container | undefined } = { container: undefined };

/** The container whose code is running, if that code is handling an input or a query. */
export const activeContainer = (): Container | undefined =>
  current.container?.isActive ? current.container : undefined;
