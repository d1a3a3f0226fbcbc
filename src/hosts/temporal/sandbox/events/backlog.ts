// A queue that may outgrow a history. Most of it is then stored in blobs, and is read back a page at a time.
import { parseRecord, stringifyRecord } from '../../../../core/json-text.ts';
import { sizeOf } from '../../wire/payloads.ts';
import type { SystemActivityRunner } from '../system-activities.ts';

const BYTES_IN_A_PAGE = 500_000;

/** Items in order. An array among them has the ids of the blobs of one page of items. */
export type Backlog<Item extends object> = (Item | string[])[];

export const isPage = (entry: unknown): entry is string[] => Array.isArray(entry);

/** Cuts `items` into pages. An item that is larger than a page has one to itself. */
export function pagesOf<Item>(items: Item[]): Item[][] {
  const pages: Item[][] = [];
  let room = 0;
  for (const item of items) {
    const bytes = sizeOf(item);
    if (bytes > room) {
      pages.push([]);
      room = BYTES_IN_A_PAGE;
    }
    pages.at(-1)!.push(item);
    room -= bytes;
  }
  return pages;
}

/**
 * Moves the items into blobs, except the first page of them if `keepsFirst`. `name` tells the backlog from the
 * workflow's others.
 */
export async function writeBacklog<Item extends object>(
  backlog: Backlog<Item>,
  name: string,
  system: SystemActivityRunner,
  { keepsFirst = true } = {},
): Promise<void> {
  const items: Item[] = [];
  const writeItems = async () => {
    for (const page of pagesOf(items.splice(0))) {
      // The name and the place make each page's text unique, so no page shares a blob with another that may be released
      // before it.
      const text = () => stringifyRecord({ name, place: backlog.length, items: page });
      if (keepsFirst && backlog.length === 0) backlog.push(...page);
      else backlog.push(await system.runLocal('keep', text()));
    }
  };
  for (const entry of backlog.splice(0)) {
    if (!isPage(entry)) items.push(entry);
    else await writeItems().then(() => backlog.push(entry));
  }
  await writeItems();
}

/** If the backlog begins with a page, puts the page's items in its place. */
export async function readFirstPage<Item extends object>(
  backlog: Backlog<Item>,
  system: SystemActivityRunner,
): Promise<void> {
  const [blobs] = backlog;
  if (!isPage(blobs)) return;
  let text = '';
  for (const blob of blobs) text += await system.runRegular('recall', blob);
  backlog.splice(0, 1, ...parseRecord<{ items: Item[] }>(text).items);
  await system.runLocal('release', blobs);
}
