import { unlessStopped } from './stopping.ts';

interface CacheEntry<Value> {
  value?: Value;
  /** The load in progress, with the signal of the step that started it. */
  loading?: { result: Promise<Value>; signal: AbortSignal };
}

/** An LRU cache. Steps that want the same key at once share one load, and a failed load is not cached. */
export class Cache<Value> {
  /** Least recently used first. */
  private readonly entries = new Map<string, CacheEntry<Value>>();

  constructor(
    private readonly what: string,
    private readonly size: number,
    private readonly isFresh: (value: Value) => boolean = () => true,
  ) {}

  async get(key: string, signal: AbortSignal, load: (stale?: Value) => Promise<Value>): Promise<Value> {
    const entry = this.entries.get(key) ?? {};
    this.entries.delete(key);
    this.entries.set(key, entry);
    if (this.entries.size > this.size) this.entries.delete(this.entries.keys().next().value!);
    if (entry.value !== undefined && this.isFresh(entry.value)) return entry.value;

    const loading = (entry.loading ??= {
      signal,
      result: load(entry.value)
        .then((value) => (entry.value = value))
        .finally(() => (entry.loading = undefined)),
    });
    try {
      return await unlessStopped(loading.result, signal, `loading ${this.what}`);
    } catch (error) {
      // Another step's timeout or cancellation is no reason for this one to fail.
      if (loading.signal.aborted && !signal.aborted) return this.get(key, signal, load);
      throw error;
    }
  }
}
