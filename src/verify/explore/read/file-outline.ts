import type { FailureOptions } from '../../../core/failure.ts';
import { isObject, type Json, type JsonObject } from '../../../core/json.ts';
import { isWithin } from '../../../core/place.ts';
import { parseFile } from '../../../dsl/read/parse.ts';
import type { LoadedWorkflow } from '../../../hosts/backend.ts';
import type { Happening } from '../play/trace.ts';
import { errorsNamedIn, type Outline } from './outline.ts';
import { at, type FileHandler, type FileTask, tasksOf } from './tasks.ts';

const EXPRESSION_KEYS = ['if', 'when', 'while', 'until', 'in', 'as', 'from'];

/** One to a line, after its key. A handler's conditions are left out, since they read an error and not the data. */
function expressionsIn(value: Json | undefined, key = '', inCatch = false): string[] {
  if (typeof value === 'string')
    return (value.includes('{') || EXPRESSION_KEYS.includes(key)) && !(inCatch && key === 'when')
      ? [`${key}: ${value}`]
      : [];
  if (typeof value !== 'object' || value === null) return [];
  const isHandler = key === 'catch' || key === 'retry' || (inCatch && key !== 'do');
  return Object.entries(value).flatMap(([inner, item]) => expressionsIn(item, inner, isHandler));
}

function errorsFor({ filter, definition }: FileHandler): FailureOptions[] {
  const conditions = [definition.when, definition.exceptWhen, at(definition, 'retry', 'when')];
  const named = errorsNamedIn(conditions.filter((text) => typeof text === 'string').join('\n'));
  // One condition may ask for a type and a status together.
  const together = named.reduce((all, error) => ({ ...error, ...all }), {});
  return [{}, ...named, together].map((error) => ({ ...error, ...filter }));
}

function eventsOf({ definition }: FileTask): JsonObject[] {
  const to = at(definition, 'listen', 'to');
  const filters = [to, at(to, 'until')].flatMap((how) => ['one', 'any', 'all'].flatMap((key) => at(how, key) ?? []));
  return filters.length > 0 ? filters.map((filter) => (at(filter, 'with') ?? {}) as JsonObject) : [{}];
}

/** `text` is what the file holds, and `file` its name in reports. */
export function outlineOfFile(workflow: LoadedWorkflow, file: string, text: string): Outline {
  const parsed = parseFile(text, file);
  const tasks = tasksOf(parsed.value);
  const handlers = [...tasks.values()].flatMap((task) => task.handlers);
  const top = [...tasks.keys()].filter((pointer) => /^\/do\/\d+\/[^/]*$/.test(pointer));
  const ends = ({ task, definition: { then } }: FileHandler) =>
    then === 'end' || (then === 'exit' && top.slice(0, -1).includes(task));

  function earlyEnd(trace: Happening[]): ReturnType<Outline['earlyEnd']> {
    let handling: { handler: FileHandler; since: Happening }[] = [];
    let found: ReturnType<Outline['earlyEnd']>;
    for (const happening of trace) {
      if (happening.kind !== 'note') continue;
      const { note } = happening;
      if (!('task' in note) || tasks.get(note.task)?.inUndo) continue;
      if (note.kind === 'caught' || note.kind === 'retry') {
        // The handler that was going to end the run has failed itself.
        if (found && isWithin(found.handler.task, note.task)) found = undefined;
        handling = handling.filter(({ handler }) => !isWithin(handler.task, note.task));
      }
      if (note.kind === 'caught') {
        const handler = tasks.get(note.task)?.handlers[note.handler];
        if (handler) handling.push({ handler, since: happening });
        if (handler && ends(handler))
          found ??= { handler: { task: handler.task, key: [...handler.key, 'then'] }, since: happening };
      } else if (note.kind === 'task' && tasks.get(note.task)?.definition.then === 'end') {
        const around = handling.find(({ handler }) => isWithin(note.task, [handler.task, ...handler.key].join('/')));
        if (around) found ??= { handler: { task: note.task, key: ['then'] }, since: around.since };
      }
    }
    return found;
  }

  return {
    workflow,
    text: expressionsIn(parsed.value).join('\n'),
    // A function leaves no trace of its own: the task that calls it does.
    tasks: [...tasks.keys()].filter((pointer) => !/^\/use\/functions\/[^/]*$/.test(pointer)),
    handlers,
    inputSchema: at(parsed.value, 'input', 'schema', 'document'),
    definitionOf: (task) => tasks.get(task)?.definition,
    errorsAround: (task) =>
      handlers
        .filter((handler) => task.startsWith('/use/') || isWithin(task, `${handler.task}/try`))
        .flatMap(errorsFor),
    eventsFor: (name) => (tasks.has(name) ? eventsOf(tasks.get(name)!) : []),
    earlyEnd,
    locate({ task, key = [] }) {
      const found = tasks.get(task);
      const path = [...(found?.path ?? []), ...(isObject(found?.definition) ? key : [])];
      return { file, line: parsed.locate({ severity: 'warning', message: '', path, atKey: true }).line };
    },
  };
}
