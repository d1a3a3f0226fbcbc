import type { Json } from '../../core/json.ts';
import { type EventRoute, routeOf, type Selector, valueAt } from '../../core/route.ts';
import type { RunEvent } from '../../core/state.ts';
import { compile, JqError, type JqProgram } from '../../jq/index.ts';

const NO_ENVIRONMENT = { variable: () => null, now: () => 0 };
const programs = new Map<string, JqProgram>();

/** The part of a route's key that hashes the wanted values, whichever members of the event they are read from. */
export const valuesPartOf = (key: string): string => key.slice(0, key.indexOf('/'));

function correlationValue(source: string, event: RunEvent): Json {
  if (!programs.has(source)) programs.set(source, compile(source));
  const of = (data: Json) => programs.get(source)!.all(data, NO_ENVIRONMENT)[0];
  return of(event) ?? of(event.data ?? null) ?? null;
}

/** The routes that an event matches. A selector whose correlation fails on the event gives no route. */
export function routesOf(event: RunEvent, selectors: readonly Selector[]): EventRoute[] {
  return selectors.flatMap((selector) => {
    if (selector.type !== '' && selector.type !== event.type) return [];
    try {
      if (selector.checks?.some((check) => correlationValue(check, event) === false)) return [];
      const read = (what: string | string[]) =>
        typeof what === 'string' ? correlationValue(what, event) : valueAt(event, what);
      return [routeOf(selector, selector.reads.map(read))];
    } catch (error) {
      if (error instanceof JqError) return [];
      throw error;
    }
  });
}
