// The rows that applications' transactions have staged. Only PostgreSQL has their table.
import { eventEffects } from './events.ts';
import type { Handlers } from './handlers.ts';
import { journalEffects } from './journal.ts';
import { column, numbers } from './query.ts';

export const stagedEffects = {
  *'apply-staged'({ rows }) {
    const ids = numbers(rows.map(({ id }) => id));
    const removed = new Set(yield* column<number>`DELETE FROM staged WHERE id IN ${ids} RETURNING id`);
    const reached = new Set<string>();
    for (const { id, effect } of rows) {
      if (!effect || !removed.has(id)) continue;
      if (effect.kind === 'command') yield* journalEffects.command(effect);
      for (const run of effect.kind === 'command' ? [effect.run] : yield* eventEffects.publish(effect))
        reached.add(run);
    }
    return [...reached];
  },
} satisfies Partial<Handlers>;
