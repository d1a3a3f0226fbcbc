import { isWithin, prefixesOf } from './place.ts';

/**
 * Finds the entries of a table in a run's state by position. Each child takes the entries below its own, and a scan for
 * each would make a fan-out quadratic. A table's index is built at its first search, and is not part of the state.
 */
export class PositionIndex<Value> {
  private readonly keysByPrefix = new WeakMap<object, Map<string, Set<string>>>();

  constructor(private readonly positionOf: (key: string, value: Value) => string) {}

  /** Every entry must be added through here, or a search may miss it. Entries can be deleted directly. */
  set(table: Record<string, Value>, key: string, value: Value): void {
    table[key] = value;
    const index = this.keysByPrefix.get(table);
    if (index) this.add(index, key, value);
  }

  /** The entries at or below `prefix`. */
  within(table: Record<string, Value> | undefined, prefix: string): [string, Value][] {
    if (!table) return [];
    if (prefix === '') return Object.entries(table).filter((entry) => isWithin(this.positionOf(...entry), prefix));
    let index = this.keysByPrefix.get(table);
    if (!index) {
      this.keysByPrefix.set(table, (index = new Map<string, Set<string>>()));
      for (const [key, value] of Object.entries(table)) this.add(index, key, value);
    }
    return [...(index.get(prefix) ?? [])].flatMap((key): [string, Value][] => {
      const value = table[key];
      return value !== undefined && isWithin(this.positionOf(key, value), prefix) ? [[key, value]] : [];
    });
  }

  private add(index: Map<string, Set<string>>, key: string, value: Value): void {
    for (const prefix of prefixesOf(this.positionOf(key, value)))
      index.set(prefix, (index.get(prefix) ?? new Set<string>()).add(key));
  }
}
