// The events that a run or a schedule has received, so that it can drop duplicates.
import { keyOf } from './keys.ts';

const MOST_RECENT = 1000;
const HASH_LENGTH = 16;
const HASHES_IN_A_PAGE = 1000;
const MOST_FULL_PAGES = 100;

export interface SeenEvents {
  /** The identities (source and id) of the latest events. */
  seenEvents: string[];
  /** Older events, as pages of concatenated short hashes. */
  seenPages?: string[];
}

const hashOf = (identity: string) => keyOf(identity).replaceAll('-', '').slice(-HASH_LENGTH);

export function hasSeen({ seenEvents, seenPages }: SeenEvents, identity: string): boolean {
  if (seenEvents.includes(identity)) return true;
  if (!seenPages) return false;
  const hash = hashOf(identity);
  return seenPages.some((page) => page.includes(hash));
}

/**
 * `changed` gives false for a history recorded before `seenPages` existed, which may have accepted a late duplicate.
 */
export function markSeen(seen: SeenEvents, identity: string, changed: (name: string) => boolean): void {
  if (seen.seenEvents.push(identity) <= MOST_RECENT) return;
  const hash = hashOf(seen.seenEvents.shift()!);
  if (!changed('unwind:seen-pages')) return;
  const pages = (seen.seenPages ??= ['']);
  if (pages.at(-1)!.length < HASHES_IN_A_PAGE * HASH_LENGTH) pages[pages.length - 1] += hash;
  else if (pages.push(hash) > MOST_FULL_PAGES + 1) pages.shift();
}

export function forgetSeen(seen: SeenEvents, identity: string): void {
  const index = seen.seenEvents.indexOf(identity);
  if (index >= 0) return void seen.seenEvents.splice(index, 1);
  const hash = hashOf(identity);
  seen.seenPages &&= seen.seenPages.map((page) => page.replace(hash, ''));
}
