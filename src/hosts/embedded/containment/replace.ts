// eslint-disable-next-line @typescript-eslint/no-explicit-any -- each stand-in states the parameters of its own function
export type AnyFunction = (this: any, ...args: any[]) => any;

const standIns = new WeakSet<object>();

/** Puts a stand-in in the place of a built-in function, unless one is there already. */
export function replace(holder: object, name: string, standInFor: (real: AnyFunction) => AnyFunction): void {
  const real: unknown = Object.getOwnPropertyDescriptor(holder, name)?.value ?? Reflect.get(holder, name);
  if (typeof real !== 'function' || standIns.has(real)) return;
  const standIn = standInFor(real as AnyFunction);
  standIns.add(standIn);
  Reflect.set(holder, name, standIn);
}

/**
 * Where a built-in object's method is found. That is its prototype, unless a library has put a wrapper on the object
 * itself, as Next.js does. Such a wrapper keeps the original, and so would never reach a stand-in on the prototype.
 */
export const holderOf = (object: object, name: string): object =>
  Object.hasOwn(object, name) ? object : (Object.getPrototypeOf(object) as object);

/** Like `replace`, but the stand-in keeps the function's name and members. `call` makes the real call. */
export function intercept(
  holder: object,
  name: string,
  around: (args: unknown[], call: (args: unknown[]) => unknown) => unknown,
): void {
  replace(
    holder,
    name,
    (real) =>
      new Proxy(real, {
        apply: (_, self, args: unknown[]) => around(args, (passed) => Reflect.apply(real, self, passed)),
      }),
  );
}
