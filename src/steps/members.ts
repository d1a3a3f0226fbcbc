import { EngineError } from '../core/engine-error.ts';
import { stringifyJson } from '../core/json-text.ts';

type AnyFunction = (...given: never[]) => unknown;

/**
 * Whether this is `Object.prototype` or `Function.prototype`. Test runners have their own copies, so identity would not
 * do.
 */
const isBuiltIn = (prototype: object) =>
  Object.hasOwn(prototype, 'isPrototypeOf') || (typeof prototype === 'function' && Object.hasOwn(prototype, 'bind'));

/** The holder's own functions, then the methods of its class and superclasses. Getters of classes are not run. */
function functionsOf(holder: object): Map<string, AnyFunction> {
  const members = new Map<string, unknown>(Object.entries(holder));
  for (let level: unknown = holder; level && !isBuiltIn(level); level = Object.getPrototypeOf(level))
    for (const name of Object.getOwnPropertyNames(level))
      if (!members.has(name) && name !== 'constructor')
        members.set(name, Object.getOwnPropertyDescriptor(level, name)!.value);
  members.delete('default');
  return new Map([...members].filter((entry): entry is [string, AnyFunction] => typeof entry[1] === 'function'));
}

/**
 * The object that holds a module's steps. That is the default export, if every named export is a class or one of the
 * same steps, as in `import * as steps` of a CommonJS module.
 */
function holderIn(module: object): object {
  const { default: inner } = module as { default?: Record<string, unknown> };
  if (Object(inner) !== inner || inner === undefined) return module;
  return [...functionsOf(module)].every(([name, step]) => inner[name] === step || isClass(step)) ? inner : module;
}

const isClass = (value: unknown): value is AnyFunction => typeof value === 'function' && /^class\b/.test(String(value));

/**
 * Throws if a module exports no steps but does export a class or an instance, whose methods were probably meant as the
 * steps.
 */
function refuseNamedHolder(module: object, steps: Map<string, AnyFunction>): void {
  if (![...steps.values()].every(isClass)) return;
  for (const [name, value] of Object.entries(module) as [string, object | null | undefined][]) {
    const type = isClass(value) ? value : value?.constructor;
    if (!isClass(type) || type.prototype instanceof Error || functionsOf(type.prototype as object).size === 0) continue;
    const instance = type === value ? `new ${name}()` : name;
    throw new EngineError(
      'invalid',
      `the module exports no steps: to use the methods of ${name}, add \`export default ${instance}\``,
    );
  }
}

/** The steps of a module or an instance. Each is bound to its holder, and keeps its options from `defineStep`. */
export function stepsIn(module: object): Map<string, AnyFunction> {
  if (Object(module) !== module || module instanceof Promise) {
    const given = module instanceof Promise ? 'a promise' : stringifyJson(module);
    throw new EngineError('invalid', `\`steps\` is the exports of a module, or an instance, and not ${given}`);
  }
  const holder = holderIn(module);
  const steps = functionsOf(holder);
  // A class that has only static methods counts as a module.
  if (isClass(holder) && (steps.size === 0 || functionsOf(holder.prototype as object).size > 0))
    throw new EngineError(
      'invalid',
      `the steps are the methods of an instance: give new ${holder.name}(), not the class`,
    );
  if (typeof holder === 'function' && steps.size === 0)
    throw new EngineError(
      'invalid',
      'a function is not a set of steps: if it makes them, give what it returns, or wrap it in `defineSteps`',
    );
  refuseNamedHolder(holder, steps);
  return new Map([...steps].map(([name, step]) => [name, withSymbolsOf(step, step.bind(holder))]));
}

function withSymbolsOf(step: AnyFunction, copy: AnyFunction): AnyFunction {
  for (const symbol of Object.getOwnPropertySymbols(step)) Reflect.set(copy, symbol, Reflect.get(step, symbol));
  return copy;
}

/**
 * Whether `name` is an own field of an instance. Such a function may be a client, as in `this.http = axios.create()`.
 */
export function isField(module: object, name: string): boolean {
  const holder = holderIn(module);
  const prototype = Object.getPrototypeOf(holder) as object | null;
  return prototype !== null && !isBuiltIn(prototype) && Object.hasOwn(holder, name);
}
