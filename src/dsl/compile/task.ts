import { isObject, type JsonObject } from '../../core/json.ts';
import { positionPart } from '../../core/place.ts';
import { nearest } from '../../core/suggest.ts';
import { extending } from '../interpret/extensions.ts';
import type { Task, TaskBody } from '../interpret/task.ts';
import { compileCall } from '../tasks/call.ts';
import { compileDo } from '../tasks/do.ts';
import { compileEmit } from '../tasks/emit.ts';
import { compileFor } from '../tasks/for.ts';
import { compileFork } from '../tasks/fork.ts';
import { compileListen } from '../tasks/listen.ts';
import { compileRaise } from '../tasks/raise.ts';
import { compileRun } from '../tasks/run.ts';
import { compileSet } from '../tasks/set.ts';
import { compileSwitch } from '../tasks/switch.ts';
import { compileTry } from '../tasks/try.ts';
import { compileWait } from '../tasks/wait.ts';
import { compileExport, compileInput, compileOutput } from './data-flow.ts';
import { compileCondition } from './expression.ts';
import { extensionsOf } from './extensions.ts';
import { checkDirective } from './list.ts';
import { compileDeadline } from './policies.ts';
import type { CommonTask } from './shapes.ts';
import type { Site } from './site.ts';
import { compileTaskTags } from './tags.ts';
import { compileUndo, notePointOfNoReturn } from './undo.ts';

/** Compiles one kind of task, and checks its whole shape. */
type CompileKind = (site: Site, definition: JsonObject, identity: { name: string; pointer: string }) => TaskBody;

const KINDS: Record<string, CompileKind> = {
  call: compileCall,
  for: compileFor,
  try: compileTry,
  fork: compileFork,
  switch: compileSwitch,
  set: compileSet,
  raise: compileRaise,
  wait: compileWait,
  emit: compileEmit,
  listen: compileListen,
  run: compileRun,
  do: compileDo,
};

const NAMES = Object.keys(KINDS);
const OTHER_KEYS = [
  'if',
  'input',
  'output',
  'export',
  'timeout',
  'then',
  'metadata',
  'undo',
  'commit',
  'final',
  'with',
  'catch',
  'while',
  'retry',
];

export const looksLikeTask = (value: unknown): boolean => isObject(value) && NAMES.some((kind) => kind in value);

function kindOf(site: Site, name: string, definition: JsonObject): string {
  const keys = Object.keys(definition);
  const [kind, second] = keys.filter((key) => NAMES.includes(key) && !(key === 'do' && 'for' in definition));
  // Next to `do`, a key that resembles `for` is probably a typo for it.
  if (kind !== undefined && second === undefined && kind !== 'do') return kind;
  if (second !== undefined)
    site.at(second).refuse(`a task is of one kind, and this one is already a \`${kind}\``, true);
  for (const key of keys.filter((key) => key !== kind && !OTHER_KEYS.includes(key))) {
    const meant = nearest(key, kind ? ['for'] : NAMES);
    if (meant) site.at(key).refuse(`unknown key ${JSON.stringify(key)}. Did you mean "${meant}"?`, true);
  }
  return kind ?? site.refuse(`${JSON.stringify(name)} does not say what to do: give it one of ${NAMES.join(', ')}`);
}

export function compileTask(site: Site, name: string, pointer: string, definition: unknown): Task {
  if (!isObject(definition)) return site.refuse(`${JSON.stringify(name)} must be a task, such as { call: someStep }`);
  const kind = kindOf(site, name, definition);
  const extensions = extensionsOf(site, kind);
  const body = KINDS[kind]!(site, definition, { name, pointer });
  const common = definition as CommonTask;
  site.additions(definition, 'undo', 'commit', 'final');
  site.at('metadata').additions(common.metadata ?? {}, 'runTags');
  checkDirective(site.at('then'), common.then);
  if (common.commit) notePointOfNoReturn(site.at('commit'));
  if (common.undo === false && !body.isStep && !body.callee)
    site.at('undo').refuse('`undo: false` is for a step, so it belongs on the calls inside this task', true);
  if (body.accumulates === 'named') site.file.hints.outputs.add(name);
  // `call` and `run` have attempts, and handle their own timeouts.
  const hasDeadline = common.timeout !== undefined && !('call' in definition || 'run' in definition);
  return {
    ...body,
    name,
    pointer,
    part: positionPart(name),
    definition,
    settings: site.file.settings,
    extended: extensions && extending(extensions),
    condition: compileCondition(site.at('if'), common.if),
    input: compileInput(site.at('input'), common.input),
    output: compileOutput(site.at('output'), common.output),
    export: compileExport(site.at('export'), common.export),
    tag: compileTaskTags(site.at('metadata'), common.metadata?.runTags),
    deadline: hasDeadline ? compileDeadline(site.at('timeout'), common.timeout) : body.deadline,
    undo: common.undo ? compileUndo(site.at('undo'), pointer, common.undo) : undefined,
    commit: common.commit,
    final: common.final,
    next: common.then,
  };
}
