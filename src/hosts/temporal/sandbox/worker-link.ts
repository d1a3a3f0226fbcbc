import { proxySinks } from '@temporalio/workflow';
import type { SandboxSettings, WorkerSinks } from '../wire/protocol.ts';

/** The worker puts these in front of the bundle. They differ between workers, so no command's presence depends on them. */
export const settings = (globalThis as unknown as { UNWIND: SandboxSettings }).UNWIND;

export const { unwind: sinks } = proxySinks<{ unwind: WorkerSinks }>();
