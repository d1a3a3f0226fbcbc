import type { Json, JsonObject } from '../../core/json.ts';
import { EndOfRun } from '../../core/parallel.ts';
import type { Place } from '../../core/place.ts';
import type { StepPolicy } from '../../core/policy.ts';
import { compileArguments } from '../compile/built-in-calls.ts';
import { addressOfFunction } from '../compile/catalog.ts';
import type { Value } from '../compile/expression.ts';
import { readExternal, shownUrl } from '../compile/external.ts';
import { pointerPart } from '../compile/list.ts';
import { CompileAbort, inStandardFlow, Site } from '../compile/site.ts';
import { notePointOfNoReturn } from '../compile/undo.ts';
import { Activation, type Context, type TaskFrame } from '../interpret/activation.ts';
import { runTask, type Task, type TaskBody } from '../interpret/task.ts';
import { withUndoInput } from '../interpret/workflow.ts';

interface FunctionCall {
  call: string;
  with?: string | JsonObject;
  undo?: unknown;
  statuses?: Json;
  idempotency?: { key?: string };
}

interface CallState {
  input: Json;
  frame: TaskFrame;
}

/** A function, the function that it calls, and so on. They all run in one position. */
const chainFrom = (task: Task): Task[] => [task, ...(task.callee ? chainFrom(task.callee) : [])];

/** Stands in for a function that has not been read, so that the rest of the file can be checked. */
const UNREAD = { call: 'http', with: { method: 'get', endpoint: '${ error("this function was not read") }' } };

/**
 * Finds an external function. It is compiled with the standard's data flow, and its errors are reported at the call.
 */
function findExternal(reference: Site, call: string): [name: string, site: Site, definition: Json] {
  const { file, path } = reference;
  const address = addressOfFunction(reference, call);
  const definition = readExternal(reference, 'function', address);
  const shown = shownUrl(address.url);
  // A relative path means something different in each file, so the name is the full URL.
  const name = file.external && call.includes('/') ? address.url : call;
  if (definition !== undefined) file.externalFunctions[name] = definition;
  const external = { address, shown, from: path.length };
  const inner = { ...inStandardFlow(file, { isLoose: false }), base: new URL('.', address.url).href, external };
  return [name, new Site(inner, path), definition === undefined ? UNREAD : definition];
}

function findFunction(reference: Site, call: string): [name: string, site: Site, definition: unknown] {
  if (!Object.hasOwn(reference.file.use.functions ?? {}, call)) return findExternal(reference, call);
  const [{ file, path }, definition] = reference.resolve('functions', call);
  return [call, new Site(file, path), definition];
}

/** Compiled once, however many tasks call it. */
export function compileFunction(reference: Site, call: string): Task {
  const { file } = reference;
  const [name, site, definition] = findFunction(reference, call);
  const known = file.functions.get(name);
  if (known === 'compiling')
    reference.refuse(`the function ${JSON.stringify(call)} calls itself: repeat with \`for\` or \`then\``);
  if (known === 'broken') throw new CompileAbort();
  if (known) return known;
  file.functions.set(name, 'compiling');
  const pointer = `/use/functions/${pointerPart(name)}`;
  const compiled = reference.attempt(() =>
    file.compileTask(site.within({ inFunction: pointer }), name, pointer, definition),
  );
  file.functions.set(name, compiled ?? 'broken');
  if (!compiled) throw new CompileAbort();
  return compiled;
}

function activate(callee: Task, caller: Activation, place: Place, state: CallState, inherited: Context['inherited']) {
  const context = { ...caller.context, settings: callee.settings, variables: {}, inherited };
  return new Activation(callee, context, place.position, state.input, state.frame);
}

/** Runs a function on behalf of a task that does not call it. Its progress is not part of that task's frame. */
export function runFunction(
  callee: Task,
  caller: Activation,
  place: Place,
  input: Json,
  inherited: Context['inherited'],
): Promise<Json> {
  const state = { input, frame: { startedAt: caller.now() } };
  return runTask(callee, activate(callee, caller, place, state, inherited), place, true);
}

/** The function's task runs on the evaluated `with`, and the steps inside it inherit the call's policy. */
export function callFunction(site: Site, call: FunctionCall, policy: Value<StepPolicy>): TaskBody {
  const callee = compileFunction(site.at('call'), call.call);
  const { input } = compileArguments(site.at('with'), call.with);
  const chain = chainFrom(callee);
  const isOneStep = chain.at(-1)!.isStep;
  if (call.idempotency?.key !== undefined && !isOneStep)
    site
      .at('idempotency', 'key')
      .refuse(`a key is for one step, and ${JSON.stringify(call.call)} is not one: put it on the calls inside`, true);
  if (site.file.committing.has(callee.pointer)) notePointOfNoReturn(site.at('call'));
  // The function normally shares the caller's position and so its key, which an undo needs. If it has an undo too, or
  // is final, it gets a position of its own.
  const part = call.undo && chain.some(({ undo, final }) => undo ?? final) ? callee.part : undefined;
  return {
    callee,
    undoInput: input,
    deadline: (data, active) => policy(data, active).totalTimeout,
    async perform(active, outer, plan) {
      const place = part ? active.below(outer, part) : outer;
      const state = active.state(() => ({ input: input(active.input, active), frame: { startedAt: active.now() } }));
      const { inherited } = active.context;
      const passed = { ...inherited?.policy, ...policy(active.input, active) };
      delete passed.totalTimeout;
      const key = active.businessKey ? { position: place.position, key: active.businessKey } : inherited?.key;
      // Only the step learns of a success after its timeout, so the step is given the undo as well.
      const undo = isOneStep && !part ? (plan ? withUndoInput(plan, state.input) : inherited?.undo) : undefined;
      const statuses = call.statuses ?? inherited?.statuses;
      const inner = activate(callee, active, place, state, { policy: passed, statuses, key, undo });
      try {
        const output = await runTask(callee, inner, place, true);
        if (inner.next === 'end') active.postponed = { thrown: new EndOfRun(output) };
        return output;
      } catch (thrown) {
        if (!inner.performed) throw thrown;
        active.postponed = { thrown };
        return inner.rawOutput;
      }
    },
  };
}
