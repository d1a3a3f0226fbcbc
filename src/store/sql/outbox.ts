// The events that the sink has yet to accept. That there is a sink is stored too, since any process can move a run on
// to an `emit`, even a command that knows of no sink.
import type { OutboxRow, SealedEvent } from '../rows.ts';
import type { Handlers } from './handlers.ts';
import { HELD_UNTIL } from './holds.ts';
import { all, change, numbers, payload, type Query, value } from './query.ts';

export function* addToOutbox({ identity, stored }: SealedEvent): Query<void> {
  yield* change`INSERT INTO outbox (due_at, identity, event) SELECT 0, ${identity}, ${payload(stored)} FROM sink`;
}

export const outboxReads = {
  sinkOwner: () => value<string>`SELECT id FROM owners WHERE id = (SELECT owner FROM sink)`,

  dueOutbox: (now: number, limit: number) =>
    all<OutboxRow>`SELECT id, identity, event AS stored FROM outbox WHERE due_at <= ${now} ORDER BY due_at, id LIMIT ${limit}`,
};

export const outboxEffects = {
  'add-to-outbox': addToOutbox,

  *'open-sink'({ lifecycle }) {
    yield* change`INSERT INTO sink VALUES (1, ${lifecycle}, NULL) ON CONFLICT (one) DO UPDATE SET lifecycle = excluded.lifecycle`;
    yield* change`UPDATE outbox SET due_at = 0 WHERE due_at > 0 AND due_at < ${HELD_UNTIL}`;
  },

  *'discard-sink'() {
    yield* change`DELETE FROM sink`;
    yield* change`DELETE FROM outbox`;
  },

  *'claim-sink'(_effect, _run, owner) {
    yield* change`UPDATE sink SET owner = ${owner} WHERE owner IS NULL OR owner NOT IN (SELECT id FROM owners)`;
  },

  *'settle-outbox'({ sent, refused, retryAt }) {
    yield* change`DELETE FROM outbox WHERE id IN ${numbers(sent)}`;
    yield* change`UPDATE outbox SET due_at = ${retryAt} WHERE id IN ${numbers(refused)}`;
  },
} satisfies Partial<Handlers>;
