import { expect, onTestFinished } from 'vitest';
import { pendingColumns } from '../../../src/store/rows.ts';

export const NOW = Date.parse('2030-01-01T00:00:00Z');
export const DAY = 24 * 3_600_000;

export const row = (seq, entries = `[${seq}]`) => ({ seq, entries, redacted: null });
export const columns = (changes) => ({ ...pendingColumns(0, NOW), ...changes });
export const release = (wakeAt = null) => ({ wakeAt, wakesForCommands: true });
export const newRun = (id, changes) => ({ id, workflow: 'order', definition: null, startedAt: NOW, ...changes });

/** One process, which numbers its commits. */
class Client {
  number = 0;

  constructor(store) {
    this.store = store;
  }

  get owner() {
    return this.store.session?.owner;
  }

  next(batches = [], effects = []) {
    return { number: ++this.number, owner: this.owner, batches, effects };
  }

  async write(batch) {
    return (await this.store.commit(this.next([batch]))).batches[0];
  }

  async apply(kind, data) {
    return (await this.store.commit(this.next([], [{ kind, ...(kind === 'claim' && { owner: this.owner }), ...data }])))
      .effects[0];
  }

  /** Stores a run, and gives its claim. */
  async start(id, { run, ...batch } = {}) {
    const { status, key } = await this.write({ run: newRun(id, run), row: row(0), columns: columns(), ...batch });
    expect(status).toBe('ok');
    return { key, epoch: 0 };
  }

  /** Applies one of a run's own effects, and gives its result. */
  async applyFor(run, kind, data) {
    return (await this.write({ run, effects: [{ kind, ...data }] })).effects[0];
  }
}

/** Two processes that have joined, and the way to open more. */
export async function clientsOf(createDatabase) {
  const database = await createDatabase();
  const open = new Set();
  onTestFinished(() => Promise.all([...open].map((store) => store.close())));
  async function connect({ joins = true } = {}) {
    const store = await database.open();
    open.add(store);
    if (joins) await store.join();
    return Object.assign(new Client(store), { close: () => (open.delete(store), store.close()) });
  }
  const [one, other] = [await connect(), await connect()];
  return { one, other, store: other.store, connect, kill: database.kill };
}
