// A router's older events, which it stores in blobs so that its own state stays small.
import { identityOf } from '../../../../core/inbox.ts';
import { parseRecord, stringifyRecord } from '../../../../core/json-text.ts';
import type { RunEvent } from '../../../../core/state.ts';
import type { Routed, RouteSubscription } from '../../wire/events.ts';
import type { SystemActivityRunner } from '../system-activities.ts';

const EVENTS_IN_A_PAGE = 250;
const BYTES_IN_A_PAGE = 1_000_000;

export type KeptEvent = Routed & { bytes: number };

export interface Page {
  /** The ids of its blobs. */
  keepers: string[];
  /** When its last event was published. */
  at: number;
  /** For each route of its events, the latest time until which one of them is kept. */
  routes: Routed['routes'];
  /** The runs that have taken all its events. */
  takenBy: string[];
}

/** Which earlier events a `listen` that has just begun is to be sent. */
export type CatchUp = Pick<RouteSubscription, 'run' | 'routes' | 'taken'> & { at: number };

export const keptUntil = ({ routes }: Pick<Routed, 'routes'>): number =>
  Math.max(...routes.map((route) => route.keptUntil));

export const isFor = ({ at, routes }: Omit<Routed, 'event'>, wanted: CatchUp): boolean =>
  wanted.routes.some(
    ({ key, since }) => at > since && routes.some((route) => route.key === key && route.keptUntil > wanted.at),
  );

/** The wanted events, in order and without duplicates. */
export function eventsFor(kept: Routed[], wanted: CatchUp): RunEvent[] {
  const seen = new Set(wanted.taken);
  const isNew = (identity: string) => !seen.has(identity) && !!seen.add(identity);
  return kept.filter((one) => isFor(one, wanted) && isNew(identityOf(one.event))).map(({ event }) => event);
}

/** Moves the oldest of `kept` into a page. */
export async function writePage(kept: KeptEvent[], system: SystemActivityRunner): Promise<Page> {
  let bytes = 0;
  const fitting = kept.slice(0, EVENTS_IN_A_PAGE).filter((one) => (bytes += one.bytes) <= BYTES_IN_A_PAGE);
  const events = kept.splice(0, Math.max(1, fitting.length));
  const routes = new Map<string, number>();
  for (const { key, keptUntil } of events.flatMap((one) => one.routes))
    routes.set(key, Math.max(keptUntil, routes.get(key) ?? 0));
  return {
    keepers: await system.runLocal('keep', stringifyRecord(events)),
    at: Math.max(...events.map(({ at }) => at)),
    routes: [...routes].map(([key, keptUntil]) => ({ key, keptUntil })),
    takenBy: [],
  };
}

export async function readPage({ keepers }: Pick<Page, 'keepers'>, system: SystemActivityRunner): Promise<Routed[]> {
  let text = '';
  for (const blob of keepers) text += await system.runRegular('recall', blob);
  return parseRecord<Routed[]>(text);
}
