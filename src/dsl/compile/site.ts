import type { z } from 'zod';
import { type Json, type JsonObject, member } from '../../core/json.ts';
import type { Selector } from '../../core/route.ts';
import { suggestion } from '../../core/suggest.ts';
import type { Settings } from '../definition.ts';
import type { Finding, Path } from '../diagnostic.ts';
import type { Activation } from '../interpret/activation.ts';
import type { Extension } from '../interpret/extensions.ts';
import type { TaskList } from '../interpret/list.ts';
import type { Task } from '../interpret/task.ts';
import { explain } from './explain.ts';

export type Reusable =
  'errors' | 'retries' | 'timeouts' | 'authentications' | 'functions' | 'dependencies' | 'catalogs';

/** Where a function or a schema is. */
export interface Address {
  url: string;
  /** Needs no data, and no variable but `$secrets`. */
  authentication?: (data: null, task: Activation) => Json;
}

export interface MissingResource extends Address {
  kind: 'function' | 'schema';
  site: Site;
}

/** What the compiling of one file gathers. */
export interface Compilation {
  readonly settings: Settings;
  readonly use: Partial<Record<Reusable, Record<string, unknown>>>;
  /** The entries of `use` that something names, as `kind/name`. */
  readonly used: Set<string>;
  readonly knownSteps: readonly string[] | undefined;
  /** The URL of the folder that relative documents resolve against. */
  readonly base: string | undefined;
  /** Why no process may be started, where that is so. */
  readonly noProcesses: string | undefined;
  /** Set for a part that is compiled under other settings: the file as a whole. */
  readonly home?: Compilation;
  /** Set inside a function from outside the file. `from` is how much of a path leads to the call of it. */
  readonly external?: { address: Address; shown: string; from: number };
  readonly externalFunctions: Record<string, Json>;
  /** What it brings in and has not been read, and why some of that cannot be, by URL. */
  readonly wanted: MissingResource[];
  readonly unreadable: Record<string, string>;
  readonly extensions: Extension[];
  readonly findings: Finding[];
  readonly steps: Set<string>;
  readonly selectors: Selector[];
  readonly undos: Map<string, TaskList>;
  readonly functions: Map<string, Task | 'compiling' | 'broken'>;
  /** The pointers of the functions that hold a point of no return. */
  readonly committing: Set<string>;
  /** For telling whether the author expects data to accumulate. */
  readonly hints: {
    guideForms: Path[];
    outputs: Set<string>;
    caught: Set<string>;
    reads: { path: Path; fields: readonly string[] }[];
  };
  /** Task kinds compile the lists inside them through this, and so need not import their own compiler. */
  compileTask(site: Site, name: string, pointer: string, definition: unknown): Task;
}

export const homeOf = (file: Compilation): Compilation => file.home ?? file;

/** For tasks that are not written with this file's data in mind. */
export const inStandardFlow = (file: Compilation, changes?: Partial<Settings>): Compilation => ({
  ...file,
  home: homeOf(file),
  settings: { ...file.settings, accumulates: false, ...changes },
});

/** Gives up on the task at hand, after its mistake has been recorded. */
export class Refusal extends Error {}

const RUNTIME_ARGUMENTS = ['context', 'input', 'output', 'secrets', 'authorization', 'task', 'workflow', 'runtime'];

/** What holds at a place because of the tasks around it. */
interface Surroundings {
  variables: readonly string[];
  /** The tasks that `then` may name. */
  siblings: readonly string[];
  inUndo: boolean;
  /** The pointer of the function that this is part of. */
  inFunction?: string;
}

function without(value: Json, [key, ...rest]: Path): Json {
  const members = Object.entries(value as JsonObject).filter(([name]) => name !== key || rest.length > 0);
  return Object.fromEntries(members.map(([name, item]) => [name, name === key ? without(item, rest) : item]));
}

/** A place in the file being compiled. */
export class Site {
  constructor(
    readonly file: Compilation,
    readonly path: Path = [],
    readonly around: Surroundings = { variables: RUNTIME_ARGUMENTS, siblings: [], inUndo: false },
  ) {}

  at(...steps: Path): Site {
    return new Site(this.file, [...this.path, ...steps], this.around);
  }

  within(changes: Partial<Surroundings>): Site {
    return new Site(this.file, this.path, { ...this.around, ...changes });
  }

  binding(...names: string[]): Site {
    return this.within({ variables: [...this.around.variables, ...names] });
  }

  report(severity: Finding['severity'], message: string, atKey = false): void {
    const { findings, external } = this.file;
    if (!external) return void findings.push({ severity, message, path: this.path, atKey });
    const where = `in ${external.shown}, at /${this.path.slice(external.from).join('/')}`;
    findings.push({ severity, message: `${where}: ${message}`, path: this.path });
  }

  refuse(message: string, atKey = false): never {
    this.report('error', message, atKey);
    throw new Refusal();
  }

  /** For a part of the standard that Unwind does not run. */
  unsupported(what: string): never {
    return this.refuse(`${what} is not supported`, true);
  }

  needsProcesses(): void {
    if (this.file.noProcesses) this.refuse(this.file.noProcesses, true);
  }

  /** Notes which of `keys`, Unwind's own, the object at this place has. */
  additions(value: object, ...keys: string[]): void {
    for (const key of keys) {
      if (Object.hasOwn(value, key))
        this.at(key).report('portability', `\`${key}\` here is an addition to the standard`, true);
    }
  }

  guideForm(what: string): void {
    this.report('portability', `${what} is not the standard's form`, true);
    this.file.hints.guideForms.push(this.path);
  }

  /** Returns `value` once it is known to fit. */
  check<Shape extends z.ZodType>(shape: Shape, value: unknown): z.infer<Shape> {
    const { error } = shape.safeParse(value, { reportInput: true, jitless: true });
    if (!error) return value as z.infer<Shape>;
    const mistakes = error.issues.filter((issue) => !(issue.code === 'custom' && issue.params?.isStray));
    if (mistakes.length > 0) {
      const { path, message, atKey } = explain(mistakes, this.path);
      this.at(...path).refuse(message, atKey);
    }
    const strays = error.issues.map(({ path }) => path as Path);
    for (const path of strays)
      this.at(...path).report(
        'warning',
        `the key ${JSON.stringify(path.at(-1))} means nothing here, and is ignored`,
        true,
      );
    return strays.reduce(without, value as Json) as z.infer<Shape>;
  }

  /** Carries on after a mistake, so that one reading of the file finds them all. */
  attempt<Result>(compile: () => Result): Result | undefined {
    try {
      return compile();
    } catch (error) {
      if (error instanceof Refusal) return undefined;
      throw error;
    }
  }

  /** Follows a name into `use`. Anything but a string is the thing itself. */
  resolve(kind: Reusable, value: unknown): [Site, unknown] {
    if (typeof value !== 'string') return [this, value];
    const defined = this.file.use[kind] ?? {};
    const found = member(defined as Record<string, Json>, value);
    if (found === undefined)
      this.refuse(`use.${kind} has no ${JSON.stringify(value)}${suggestion(value, Object.keys(defined))}`);
    this.file.used.add(`${kind}/${value}`);
    return [new Site(homeOf(this.file), ['use', kind, value], this.around), found];
  }
}
