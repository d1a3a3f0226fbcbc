import { z } from 'zod';
import { isObject, type Json, type JsonObject, member, sameJson } from '../../core/json.ts';
import type { RunEvent } from '../../core/state.ts';
import { compileExpression, compileTemplate } from '../compile/expression.ts';
import { fields, map, text } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import type { Activation } from '../interpret/activation.ts';
import { expressionIn } from '../read/expression-text.ts';

const DECIDES = { decides: true };

const filterShape = fields({
  with: map,
  correlate: z.record(text, fields({ from: text, expect: text.optional() })).optional(),
});

/** Gives the correlation values with this event's added, or undefined if the event does not match. */
export type EventFilter = (event: RunEvent, correlated: JsonObject, task: Activation) => JsonObject | undefined;

function contains(actual: Json | undefined, wanted: Json): boolean {
  if (!isObject(wanted)) return sameJson(actual, wanted);
  return isObject(actual) && Object.entries(wanted).every(([key, item]) => contains(member(actual, key), item));
}

/** Dots alone do not make a pattern: nearly every event type has them. */
function patternOf(written: string): RegExp | undefined {
  try {
    return /[*+?|[\]()^$\\]/.test(written) ? new RegExp(`^(?:${written})$`) : undefined;
  } catch {
    return undefined;
  }
}

function compileAttribute(site: Site, written: Json): (actual: Json, task: Activation) => boolean {
  if (typeof written !== 'string') {
    const wanted = compileTemplate(site, written, DECIDES);
    return (actual, task) => contains(actual, wanted(task.input, task));
  }
  if (expressionIn(written) === undefined) {
    const pattern = patternOf(written);
    return (actual) => actual === written || (typeof actual === 'string' && !!pattern?.test(actual));
  }
  const test = compileExpression(site, written, DECIDES);
  return (actual, task) => {
    const result = test(actual, task);
    return typeof result === 'boolean' ? result : result !== null && sameJson(result, actual);
  };
}

export function compileEventFilter(site: Site, written: unknown): EventFilter {
  const filter = site.check(filterShape, written);
  // The type goes first, so that no expression meets the payload of another kind of event.
  const attributes = Object.entries(filter.with)
    .sort(([one], [other]) => Number(other === 'type') - Number(one === 'type'))
    .map(([name, wanted]) => ({ name, matches: compileAttribute(site.at('with', name), wanted) }));
  const correlations = Object.entries(filter.correlate ?? {}).map(([name, { from, expect }]) => ({
    name,
    from: compileExpression(site.at('correlate', name, 'from'), from, DECIDES),
    expect: expect === undefined ? undefined : compileTemplate(site.at('correlate', name, 'expect'), expect, DECIDES),
  }));

  return (event, correlated, task) => {
    if (!attributes.every(({ name, matches }) => matches(member(event, name) ?? null, task))) return undefined;
    let values = correlated;
    for (const { name, from, expect } of correlations) {
      const value = from(event, task) ?? from(event.data ?? null, task);
      const expected = expect ? expect(task.input, task) : (member(values, name) ?? value);
      if (value === null || !sameJson(value, expected)) return undefined;
      values = { ...values, [name]: value };
    }
    return values;
  };
}
