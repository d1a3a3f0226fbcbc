export interface InTurn {
  /** Those with no tenant take their turns as one tenant. */
  tenant?: string | undefined;
  /** When it began to wait. */
  since: number;
}

/** How many items at the front of a sorted list pass the test. */
function countWhile<Item>(items: readonly Item[], isAhead: (item: Item) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (isAhead(items[middle]!)) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A round-robin queue. Tenants take turns, and each tenant's items go in the order of `since`. */
export class Turns<Item extends InTurn> {
  size = 0;
  /** In the order of the tenants' turns. No list is empty. */
  private readonly byTenant = new Map<string | undefined, Item[]>();

  get tenants(): number {
    return this.byTenant.size;
  }

  get first(): Item | undefined {
    return this.byTenant.values().next().value?.[0];
  }

  add(item: Item): void {
    const items = this.byTenant.get(item.tenant);
    if (items) items.splice(this.countJoinedBy(item.since, item.tenant), 0, item);
    else this.byTenant.set(item.tenant, [item]);
    this.size++;
  }

  /** Whether the item was in the queue. */
  delete(item: Item): boolean {
    const position = this.positionOf(item);
    if (position < 0) return false;
    const items = this.byTenant.get(item.tenant)!;
    items.splice(position, 1);
    if (items.length === 0) this.byTenant.delete(item.tenant);
    this.size--;
    return true;
  }

  /** Sends the tenant to the back. */
  endTurnOf(tenant: string | undefined): void {
    const items = this.byTenant.get(tenant);
    if (!items || this.tenants === 1) return;
    this.byTenant.delete(tenant);
    this.byTenant.set(tenant, items);
  }

  /** How many of the tenant's items have waited since `time`, or longer. */
  countJoinedBy(time: number, tenant: string | undefined): number {
    return countWhile(this.byTenant.get(tenant) ?? [], ({ since }) => since <= time);
  }

  /** How many items of the same tenant are ahead. -1 if the item is not in the queue. */
  positionOf(item: Item): number {
    const items = this.byTenant.get(item.tenant) ?? [];
    const earlier = countWhile(items, ({ since }) => since < item.since);
    return items.indexOf(item, earlier);
  }

  /** Whether the item's turn is one of the next `count`. */
  isWithin(count: number, item: Item): boolean {
    if (this.size <= count) return true;
    const position = this.positionOf(item);
    let turns = position + 1;
    let ahead = 0;
    for (const [tenant, items] of this.byTenant) {
      if (tenant === item.tenant) turns = position;
      if (turns === 0) break;
      if ((ahead += Math.min(items.length, turns)) >= count) return false;
    }
    return ahead < count;
  }
}
