export const RUN_STATUSES = [
  'pending',
  'running',
  'waiting',
  'suspended',
  'undoing',
  'blocked',
  'completed',
  'faulted',
  'cancelled',
] as const;
export type RunStatus = (typeof RUN_STATUSES)[number];

export const isFinished = (status: RunStatus): boolean =>
  status === 'completed' || status === 'faulted' || status === 'cancelled';
