// A module that the engine loads by its path and that the application imports may be compiled and run twice. The two
// copies of a workflow then share no identity, text or line numbers. They do share their files, and their place in the
// order of definitions.

interface CallSite {
  getFileName(): string | null | undefined;
  isAsync(): boolean;
}

/** How many workflows the code that is running now has defined, by the files on its stack. */
const counts = new Map<string, number>();

function callersOf(callee: object): CallSite[] {
  const before = ['prepareStackTrace', 'stackTraceLimit'].map((name) => [name, Reflect.get(Error, name)] as const);
  try {
    Reflect.set(Error, 'prepareStackTrace', (_: Error, sites: CallSite[]) => sites);
    Reflect.set(Error, 'stackTraceLimit', 50);
    const holder: { stack?: unknown } = {};
    Error.captureStackTrace(holder, callee as () => void);
    return Array.isArray(holder.stack) ? (holder.stack as CallSite[]) : [];
  } finally {
    for (const [name, value] of before) Reflect.set(Error, name, value);
  }
}

/** Loaders give a file as a path or as a URL. */
const pathOf = (name: string) =>
  (name.startsWith('file:') ? decodeURIComponent(new URL(name).pathname) : name)
    .replaceAll('\\', '/')
    .replace(/^\/(?=\w:)/, '');

/** Text that is the same for each copy of the workflow that `define` is now defining, and differs for any other. */
export function originOf(define: object): string | undefined {
  // Temporal's sandbox has no `process`, and only one copy of each module.
  if (!('process' in globalThis) || !('captureStackTrace' in Error)) return undefined;
  const files = new Set<string>();
  for (const site of callersOf(define)) {
    const name = site.getFileName();
    // From here on, the stack is the loader's.
    if (site.isAsync() || /^node:|[/\\]node_modules[/\\]/.test(name ?? '')) break;
    if (name) files.add(pathOf(name));
  }
  if (files.size === 0) return undefined;
  // A module runs without a pause, so the next copy counts from the start again.
  if (counts.size === 0) void Promise.resolve().then(() => counts.clear());
  const key = [...files].join('\n');
  counts.set(key, (counts.get(key) ?? 0) + 1);
  return `${key}\n${counts.get(key)}`;
}
