import type { FailureOptions } from '../../../core/failure.ts';
import { isObject, type Json, type JsonObject, member } from '../../../core/json.ts';
import { pointerPart } from '../../../dsl/compile/list.ts';
import { looksLikeTask } from '../../../dsl/compile/task.ts';
import type { Path } from '../../../dsl/diagnostic.ts';
import type { HandlerOutline } from './outline.ts';

export interface FileHandler extends HandlerOutline {
  key: (string | number)[];
  definition: JsonObject;
}

export interface FileTask {
  path: Path;
  definition: JsonObject;
  handlers: FileHandler[];
  inUndo: boolean;
}

export const at = (value: Json | undefined, ...path: Path): Json | undefined =>
  path.reduce(
    (inner, key) => (typeof inner === 'object' && inner ? member(inner as JsonObject, String(key)) : undefined),
    value,
  );

const LISTS = [['do'], ['try'], ['fork', 'branches'], ['foreach', 'do'], ['undo'], ['undo', 'do']];

function handlersOf(task: string, definition: JsonObject): FileHandler[] {
  if (!isObject(definition.catch)) return [];
  const several = at(definition.catch, 'errors', 'one');
  const keys = Array.isArray(several) ? several.map((_, index) => ['catch', 'errors', 'one', index]) : [['catch']];
  return keys.map((key, index) => {
    const handler = at(definition, ...key) as JsonObject;
    return {
      task,
      key,
      index,
      definition: handler,
      filter: (handler.with ?? at(handler, 'errors', 'with') ?? {}) as FailureOptions,
      isConditional: ['when', 'exceptWhen'].some((name) => name in handler || at(handler, 'retry', name)),
    };
  });
}

/** Every task of a file that compiles, by pointer. */
export function tasksOf(source: Json): Map<string, FileTask> {
  const tasks = new Map<string, FileTask>();

  function visit(pointer: string, path: Path, inUndo: boolean, name: string): void {
    const definition = at(source, ...path) as JsonObject;
    const handlers = handlersOf(pointer, definition);
    tasks.set(pointer, { path, definition, handlers, inUndo });
    if (isObject(definition.try)) visit(`${pointer}/try/0/${pointerPart(name)}`, [...path, 'try'], inUndo, name);
    for (const key of [...LISTS, ...handlers.map((handler) => [...handler.key, 'do'])])
      visitList([pointer, ...key].join('/'), [...path, ...key], inUndo || key[0] === 'undo');
  }

  function visitList(pointer: string, path: Path, inUndo: boolean): void {
    const list = at(source, ...path);
    for (const [index, item] of Array.isArray(list) ? list.entries() : []) {
      const name = Object.keys(item as JsonObject)[0]!;
      visit(`${pointer}/${index}/${pointerPart(name)}`, [...path, index, name], inUndo, name);
    }
  }

  visitList('/do', ['do'], false);
  const bare = at(source, 'do')
    ? []
    : Object.keys(source as JsonObject).filter((key) => looksLikeTask(at(source, key)));
  for (const [index, name] of bare.entries()) visit(`/do/${index}/${pointerPart(name)}`, [name], false, name);
  for (const name of Object.keys(at(source, 'use', 'functions') ?? {}))
    visit(`/use/functions/${pointerPart(name)}`, ['use', 'functions', name], false, name);
  return tasks;
}
