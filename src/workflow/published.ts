// Published events in a TypeScript workflow: `run.receive` with `match`, and `run.emit`.
import { emit } from '../core/emit.ts';
import { isObject, type Json, type JsonObject } from '../core/json.ts';
import type { Place } from '../core/place.ts';
import { leavesOf, routeOf, valueAt } from '../core/route.ts';
import type { CoreRun } from '../core/run.ts';
import type { RunEvent } from '../core/state.ts';
import { fromWorkflow } from './values.ts';

/** A missing value would be dropped as JSON, and the match would then take the events of other runs. */
function checkMatch(given: unknown, copy: Json | undefined, name: string): void {
  if (copy === undefined || copy === null)
    throw new TypeError(`${name} is ${String(given)}, so it cannot tell this run's event from others`);
  if (!isObject(copy)) return;
  const keys = Object.keys(given as object);
  if (keys.length === 0) throw new TypeError(`${name} is empty, so it cannot tell this run's event from others`);
  for (const key of keys) checkMatch((given as JsonObject)[key], copy[key], `${name}.${key}`);
}

/** A copy of the option `match`. It throws unless every member has a value. */
export function readMatch(given: unknown): JsonObject {
  const match = fromWorkflow(given, 'options.match');
  checkMatch(given, match, 'options.match');
  if (!isObject(match)) throw new TypeError("options.match is an object, with members of the event's data");
  return match;
}

interface Matching {
  type: string;
  match: JsonObject;
  wants: (event: RunEvent) => boolean;
}

/** Has the host bring the published events that fit `match`, early ones too, until `taking` settles. */
export function subscribeUntil(
  taking: Promise<unknown>,
  { inbox, host }: CoreRun,
  position: string,
  { type, match, wants }: Matching,
): void {
  const attributes = { type, data: match };
  // Sorted, so that matches with the same members share an index.
  const reads = leavesOf(match, ['data']).sort();
  const values = reads.map((path) => valueAt(attributes, path));
  const routes = [routeOf({ type, reads, correlated: true }, values)];
  inbox.open(position, { task: type, routes, wanted: [{ attributes, expected: {} }], wants, isExclusive: true });
  host.note({ kind: 'listening', task: type, position, routes, isFirst: true });
  const end = (keys?: JsonObject) => {
    inbox.close(position);
    host.note({ kind: 'listened', task: type, position, keys });
  };
  taking.then(
    () => end(match),
    () => end(),
  );
}

export function emitAt(run: CoreRun, place: Place, given: unknown): void {
  const attributes = fromWorkflow(given, 'the event');
  if (!isObject(attributes) || !attributes.type)
    throw new TypeError('an event is an object with a type: write run.emit({ type, data })');
  place.scope.throwIfCancelled();
  emit(run.host, {
    task: 'emit',
    keySeed: run.keyAt(place.position).seed,
    source: `/${encodeURIComponent(run.info.workflow)}`,
    attributes,
    refusal: (detail) => new TypeError(detail),
  });
}
