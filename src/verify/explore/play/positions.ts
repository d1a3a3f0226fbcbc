import { hash } from 'node:crypto';
import { stringifyJson } from '../../../core/json-text.ts';
import type { Shared } from './shared.ts';
import type { StateReader } from './state-reader.ts';
import type { World } from './world.ts';

/**
 * How far a schedule of several runs has come, as digests. A run is deterministic, so its state is given by the turns
 * that it took and the answers that it got. Two schedules in one position therefore go on in the same ways.
 */
export interface Position {
  runs: string[];
  shared: string;
  /** With no lock or business key so far, what a run does between two calls of fakes depends on no other run. */
  sharesOnlyFakes: boolean;
  /** The digests leave out something that matters. */
  isPartial: boolean;
}

const digestOf = (text: string) => hash('sha1', text, 'base64');

export const nameOfPosition = ({ runs, shared }: Position): string => runs.join() + shared;

export function positionOf(worlds: World[], common: Shared, reader: StateReader): Position {
  const { fakes, locks, businessKeys, isOrderRead } = common;
  const runs = worlds.map(({ side, choices, heard, trace }) =>
    digestOf(JSON.stringify([side!.turns, side!.hasJustPolled, side!.pause?.kind, trace.length, choices.own, heard])),
  );
  const shared = digestOf(stringifyJson([locks.state, businessKeys.state]) + reader.read(fakes!.state));
  return {
    runs,
    shared,
    sharesOnlyFakes: !locks.isUsed && !businessKeys.isUsed,
    isPartial: reader.isOpaque || isOrderRead,
  };
}
