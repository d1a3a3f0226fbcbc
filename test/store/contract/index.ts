import { describe } from 'vitest';
import { eventsContract } from './events.ts';
import { limitersContract } from './limiters.ts';
import { locksContract } from './locks.ts';
import { ownersContract } from './owners.ts';
import { readsContract } from './reads.ts';
import { runsContract } from './runs.ts';
import { schedulesContract } from './schedules.ts';
import { clientsOf } from './support.ts';
import { tagsContract } from './tags.ts';

/**
 * What every store must do. `createDatabase` makes an empty database for one test, and gives `open`, which opens a store
 * on it as one more process would, and `kill`, which makes an owner look dead to the others.
 */
export function storeContract(createDatabase) {
  const setUp = () => clientsOf(createDatabase);
  describe('runs', () => runsContract(setUp));
  describe('owners', () => ownersContract(setUp));
  describe('limiters', () => limitersContract(setUp));
  describe('locks', () => locksContract(setUp));
  describe('reads', () => readsContract(setUp));
  describe('tags', () => tagsContract(setUp));
  describe('events', () => eventsContract(setUp));
  describe('schedules', () => schedulesContract(setUp));
}
