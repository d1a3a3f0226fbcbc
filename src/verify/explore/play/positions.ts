import { hash } from 'node:crypto';
import { type Shared, snapshot } from './shared.ts';
import type { World } from './world.ts';

/** How the fakes' states are compared: with no regard to the order of entries, or with it. */
export type Comparison = 'unordered' | 'ordered';

/**
 * A digest of how far a schedule of several runs has come. A run is deterministic, so its state is given by the turns
 * that it took and the answers that it got. Two schedules in one position therefore go on in the same ways.
 */
export function positionOf(worlds: World[], shared: Shared, comparison: Comparison): string {
  const { fakes, locks, businessKeys } = shared;
  const runs = worlds.map(({ side, choices, heard, trace }) => [
    side!.turns,
    side!.hasJustPolled,
    side!.pause?.kind,
    trace.length,
    choices.own,
    heard,
  ]);
  const state = snapshot(fakes!.state, comparison === 'unordered');
  return hash('sha1', JSON.stringify([runs, locks.state, businessKeys.state]) + state, 'base64');
}
