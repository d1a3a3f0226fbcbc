// The correlation groups of a `schedule.on`: events that wait for the rest of their set. Groups that do not fit in the
// state are stored in blobs, which the worker reads, so they never enter a history again.
import { stringifyRecord } from '../../../../core/json-text.ts';
import { type PartialMatch, TRIGGERS_KEPT_FOR } from '../../../../dsl/events/trigger.ts';
import type { StoredGroups } from '../../wire/events.ts';
import type { SystemActivityRunner } from '../system-activities.ts';
import { pagesOf } from './backlog.ts';

interface GroupPage extends StoredGroups {
  /** The short names of the groups that have not changed since the page was written, concatenated. */
  names: string;
}

export interface Groups {
  groups: Record<string, PartialMatch[]>;
  groupPages?: GroupPage[];
}

/** A group's name is a hash. */
const shortName = (group: string) => `${group.replaceAll('-', '').slice(-16)} `;

/** Takes a group out of its page, or reads it from the state. `setGroup` must then replace it. */
export function takeGroup({ groups, groupPages = [] }: Groups, group: string): PartialMatch[] | StoredGroups {
  const name = shortName(group);
  const page = groupPages.find(({ names }) => names.includes(name));
  if (!page) return groups[group] ?? [];
  page.names = page.names.replace(name, '');
  return { kept: page.kept, at: page.at };
}

export function setGroup(state: Groups, group: string, matches: PartialMatch[] | StoredGroups): void {
  if (Array.isArray(matches)) return void (state.groups[group] = matches);
  delete state.groups[group];
  (state.groupPages ??= []).push({ ...matches, names: shortName(group) });
}

/** Forgets the groups that are empty or too old at `now`, and returns the blobs that are no longer needed. */
export function expireGroups(state: Groups, now: number): string[] {
  const isOld = ({ at }: { at: number }) => at <= now - TRIGGERS_KEPT_FOR;
  for (const [name, matches] of Object.entries(state.groups)) if (matches.every(isOld)) delete state.groups[name];
  const spent = new Set(state.groupPages?.filter((page) => page.names === '' || isOld(page)));
  if (spent.size === 0) return [];
  state.groupPages = state.groupPages!.filter((page) => !spent.has(page));
  // A group that an event left unchanged is stored in the same blobs again.
  const needed = new Set(state.groupPages.flatMap(({ kept }) => kept));
  return [...spent].flatMap(({ kept }) => kept).filter((blob) => !needed.has(blob));
}

/** Moves all but one page of groups from the state into blobs. */
export async function writeGroups(state: Groups, system: SystemActivityRunner): Promise<void> {
  for (const page of pagesOf(Object.entries(state.groups)).slice(0, -1)) {
    const kept = await system.runLocal('keep', stringifyRecord(Object.fromEntries(page)));
    const at = Math.max(...page.flatMap(([, matches]) => matches.map((one) => one.at)));
    (state.groupPages ??= []).push({ kept, at, names: page.map(([group]) => shortName(group)).join('') });
    for (const [group] of page) delete state.groups[group];
  }
}
