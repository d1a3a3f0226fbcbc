import { isObject, type Json, type JsonObject } from '../../core/json.ts';
import { isNumeric } from '../../core/numbers.ts';
import { shortType } from '../../core/problem.ts';

/** The keys that any task may have. A task of an unknown kind is named after its first other key. */
const COMMON_KEYS = ['if', 'input', 'output', 'export', 'timeout', 'then', 'metadata', 'undo', 'commit', 'final'];
const KINDS = ['call', 'for', 'try', 'fork', 'switch', 'set', 'raise', 'wait', 'emit', 'listen', 'run', 'do'];

export const mapAt = (value: Json | undefined): JsonObject => (isObject(value) ? value : {});
export const listAt = (value: Json | undefined): Json[] => (Array.isArray(value) ? value : []);

/** The text of a literal value. Undefined for an expression. */
function literal(value: Json | undefined): string | undefined {
  if (isNumeric(value)) return String(value);
  return typeof value === 'string' && !value.includes('${') ? value : undefined;
}

const words = (...parts: (string | undefined | false)[]) => parts.filter(Boolean).join(' ');

function errorName(error: Json | undefined): string | undefined {
  const type = literal(isObject(error) ? error.type : error);
  return type && shortType(type).split('/').at(-1);
}

export const hasKind = (task: JsonObject): boolean => KINDS.some((kind) => kind in task);

export const kindOf = (task: JsonObject): string =>
  KINDS.find((kind) => kind in task) ?? Object.keys(task).find((key) => !COMMON_KEYS.includes(key)) ?? 'task';

/** Arguments are left out, since a graph gets pasted where credentials should not. */
function subjectOf(kind: string, task: JsonObject): string | undefined | false {
  const settings = mapAt(task[kind]);
  switch (kind) {
    case 'call':
      return words(
        literal(task.call)?.replace(/^\w+:\/\/.*/s, 'by URL'),
        task.call === 'http' && literal(mapAt(task.with).method)?.toUpperCase(),
      );
    case 'for':
      return words('each', literal(settings.each) ?? 'item', 'concurrency' in settings && 'in parallel');
    case 'fork':
      return settings.compete === true && '(first wins)';
    case 'wait':
      if ('until' in settings) return words('until', literal(settings.until) ?? 'a date');
      return literal(task.wait) ?? words(...Object.entries(settings).map(([unit, n]) => words(literal(n), unit)));
    case 'raise':
      return errorName(settings.error);
    case 'emit':
      return literal(mapAt(mapAt(settings.event).with).type);
    case 'listen':
      return literal(mapAt(mapAt(mapAt(settings.to).one).with).type);
    case 'run':
      return Object.keys(settings).find((key) => isObject(settings[key]));
    default:
      return undefined;
  }
}

export const describeTask = (kind: string, task: JsonObject): string =>
  words(kind, subjectOf(kind, task), 'if' in task && '(conditional)', task.final === true && '(final)');

export function describeHandler(handler: JsonObject): string {
  const filter = mapAt(handler.with);
  return words('on', errorName(filter) ?? literal(filter.status) ?? 'error');
}
