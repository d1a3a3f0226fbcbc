/** A class and not an object literal, because V8 learns to allocate a long-lived literal in the old generation. */
class Cell<Value> {
  constructor(public value: Value | undefined) {}
}

/**
 * A long-lived map of short-lived values. A plain Map leaves a chain of its outgrown tables behind, which keeps deleted
 * values until a full collection. Here the tables hold only cells, and a deletion empties its cell.
 */
export class ShortLivedMap<Value> {
  private readonly cells = new Map<string, Cell<Value>>();

  get size(): number {
    return this.cells.size;
  }

  has(key: string): boolean {
    return this.cells.has(key);
  }

  get(key: string): Value | undefined {
    return this.cells.get(key)?.value;
  }

  set(key: string, value: Value): void {
    this.cells.set(key, new Cell(value));
  }

  delete(key: string): void {
    const cell = this.cells.get(key);
    if (cell) cell.value = undefined;
    this.cells.delete(key);
  }

  keys(): Iterable<string> {
    return this.cells.keys();
  }

  *values(): Iterable<Value> {
    for (const { value } of this.cells.values()) yield value!;
  }
}
