import type { RunInfo } from '../../../core/state.ts';
import type { Entry } from '../../journal/entries.ts';
import { LOSSES } from '../../shared/attempt-entries.ts';
import type { Runtime } from '../running/runtime.ts';
import { StepOutcomes } from './step-outcomes.ts';

/**
 * The entries that end the transactional attempts which a history leaves open. It is for a run with no owner whose code
 * cannot run, so that no driver will settle them.
 */
export async function settleHistory(
  runtime: Runtime,
  run: { key: number; info: RunInfo },
  entries: Entry[],
  at: number,
): Promise<Entry[]> {
  const open = new Set<string>();
  for (const entry of entries) {
    if (entry.t === 'attempt' && entry.transactional) open.add(entry.id);
    else if (entry.t === 'attempt-failed' || entry.t === 'outcome') open.delete(entry.id);
  }
  const settle = async (id: string): Promise<Entry> => {
    const request = entries.filter((entry) => entry.t === 'step').findLast((entry) => entry.id === id)!;
    const success = await new StepOutcomes(runtime, run, request).settle();
    return success
      ? { t: 'outcome', id, at, outcome: { status: 'succeeded', output: success.output }, unseen: true }
      : { t: 'attempt-failed', id, at, how: 'crashed', ...LOSSES.transactionLost };
  };
  return runtime.store.transactions ? Promise.all([...open].map(settle)) : [];
}
