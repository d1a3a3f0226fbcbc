import { proxySinks } from '@temporalio/workflow';
import type { WorkerSinks } from '../wire/protocol.ts';

export const { unwind: sinks } = proxySinks<{ unwind: WorkerSinks }>();
