/**
 * A map optimised for one entry or none, which is usual for a run's maps. A Map would allocate several times per entry,
 * since V8 rebuilds its table whenever it empties. Iteration may or may not see entries that are added meanwhile.
 */
export class SmallMap<Key extends string | object, Value> {
  private onlyKey: Key | undefined;
  private onlyValue: Value | undefined;
  /** Holds all the entries once there have been two at a time. */
  private many: Map<Key, Value> | undefined;

  get size(): number {
    return this.many ? this.many.size : this.onlyKey === undefined ? 0 : 1;
  }

  has(key: Key): boolean {
    return this.many ? this.many.has(key) : this.onlyKey === key;
  }

  get(key: Key): Value | undefined {
    return this.many ? this.many.get(key) : this.onlyKey === key ? this.onlyValue : undefined;
  }

  set(key: Key, value: Value): void {
    if (this.onlyKey !== undefined && this.onlyKey !== key) {
      this.many = new Map<Key, Value>().set(this.onlyKey, this.onlyValue!);
      this.onlyKey = this.onlyValue = undefined;
    }
    if (this.many) return void this.many.set(key, value);
    this.onlyKey = key;
    this.onlyValue = value;
  }

  delete(key: Key): boolean {
    if (this.many) return this.many.delete(key);
    if (this.onlyKey !== key) return false;
    this.onlyKey = this.onlyValue = undefined;
    return true;
  }

  clear(): void {
    this.onlyKey = this.onlyValue = this.many = undefined;
  }

  keys(): Iterable<Key> {
    return this.many?.keys() ?? (this.onlyKey === undefined ? [] : [this.onlyKey]);
  }

  values(): Iterable<Value> {
    return this.many?.values() ?? (this.onlyKey === undefined ? [] : [this.onlyValue!]);
  }

  entries(): Iterable<[Key, Value]> {
    return this.many ?? (this.onlyKey === undefined ? [] : [[this.onlyKey, this.onlyValue!]]);
  }
}

export class SmallSet<Item extends string | object> extends SmallMap<Item, Item> {
  add(item: Item): void {
    this.set(item, item);
  }
}
