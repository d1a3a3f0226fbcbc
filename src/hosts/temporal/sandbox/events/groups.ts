// The events of a `schedule.on` that wait for the rest of their set. Those that do not fit in the state are with
// keepers, where the worker reads them, so they never enter a history again.
import { stringifyRecord } from '../../../../core/json-text.ts';
import { type PartialMatch, TRIGGERS_KEPT_FOR } from '../../../../dsl/events/trigger.ts';
import type { StoredGroups } from '../../wire/events.ts';
import type { SystemActivityRunner } from '../system-activities.ts';
import { pagesOf } from './backlog.ts';

interface GroupPage extends StoredGroups {
  /** The short names of the groups that have not changed since, end to end. */
  names: string;
}

export interface Groups {
  groups: Record<string, PartialMatch[]>;
  groupPages?: GroupPage[];
}

/** A group's name is a hash. */
const shortName = (group: string) => `${group.replaceAll('-', '').slice(-16)} `;

/** Gives a group, which `setGroup` must then replace. */
export function takeGroup({ groups, groupPages = [] }: Groups, group: string): PartialMatch[] | StoredGroups {
  const name = shortName(group);
  const page = groupPages.find(({ names }) => names.includes(name));
  if (!page) return groups[group] ?? [];
  page.names = page.names.replace(name, '');
  return { kept: page.kept, at: page.at };
}

export function setGroup(state: Groups, group: string, gatherings: PartialMatch[] | StoredGroups): void {
  if (Array.isArray(gatherings)) return void (state.groups[group] = gatherings);
  delete state.groups[group];
  (state.groupPages ??= []).push({ ...gatherings, names: shortName(group) });
}

/** Forgets what is empty or too old at `now`, and gives the keepers that are no longer needed. */
export function expireGroups(state: Groups, now: number): string[] {
  const isOld = ({ at }: { at: number }) => at <= now - TRIGGERS_KEPT_FOR;
  for (const [name, gatherings] of Object.entries(state.groups)) if (gatherings.every(isOld)) delete state.groups[name];
  const spent = new Set(state.groupPages?.filter((page) => page.names === '' || isOld(page)));
  if (spent.size === 0) return [];
  state.groupPages = state.groupPages!.filter((page) => !spent.has(page));
  // A group that an event left as it was has the same keepers again.
  const needed = new Set(state.groupPages.flatMap(({ kept }) => kept));
  return [...spent].flatMap(({ kept }) => kept).filter((keeper) => !needed.has(keeper));
}

/** Leaves one page of groups in the state. */
export async function writeGroups(state: Groups, errands: SystemActivityRunner): Promise<void> {
  for (const page of pagesOf(Object.entries(state.groups)).slice(0, -1)) {
    const kept = await errands.runLocal('keep', stringifyRecord(Object.fromEntries(page)));
    const at = Math.max(...page.flatMap(([, gatherings]) => gatherings.map((one) => one.at)));
    (state.groupPages ??= []).push({ kept, at, names: page.map(([group]) => shortName(group)).join('') });
    for (const [group] of page) delete state.groups[group];
  }
}
