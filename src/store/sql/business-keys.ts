// Which generation of each business key is current, and which calls use each generation.
import { applyKeyChange, type KeyUsers, noKeyUsers } from '../../core/key-users.ts';
import type { Handlers } from './handlers.ts';
import { change, type Query, value } from './query.ts';

function* renew({ name, undone }: { name: string; undone: number }): Query<void> {
  yield* change`INSERT INTO undone_keys VALUES (${name}, ${undone})
    ON CONFLICT (key) DO UPDATE SET times = excluded.times WHERE undone_keys.times < excluded.times`;
}

export const businessKeyEffects = {
  'renew-key': renew,

  *'change-key'({ change: keyChange }) {
    const { name } = keyChange;
    const undone = keyChange.undone ?? (yield* value<number>`SELECT times FROM undone_keys WHERE key = ${name}`) ?? 0;
    const key = `${name}@${undone}`;
    const stored = yield* value<string>`SELECT users FROM key_users WHERE key = ${key}`;
    const users = stored === undefined ? noKeyUsers() : (JSON.parse(stored) as KeyUsers);
    const reply = applyKeyChange(users, undone, keyChange);
    yield* change`INSERT INTO key_users VALUES (${key}, ${JSON.stringify(users)})
      ON CONFLICT (key) DO UPDATE SET users = excluded.users`;
    if (users.isClosed) yield* renew({ name, undone: undone + 1 });
    return reply;
  },
} satisfies Partial<Handlers>;
