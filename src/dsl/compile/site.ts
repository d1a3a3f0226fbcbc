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

/** The inputs and the results of compiling one file. */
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
  /** Set when part of a file is compiled under other settings: the compilation of the whole file. */
  readonly home?: Compilation;
  /** Set inside an external function. `from` is the length of the path to the call of that function. */
  readonly external?: { address: Address; shown: string; from: number };
  readonly externalFunctions: Record<string, Json>;
  /**
   * The external resources that have not been read yet. `unreadable` has the errors of those that cannot be, by URL.
   */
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
  /** Tasks compile their nested tasks through this, which avoids an import cycle. */
  compileTask(site: Site, name: string, pointer: string, definition: unknown): Task;
}

export const homeOf = (file: Compilation): Compilation => file.home ?? file;

/** For extensions and external functions, which expect the standard's data flow even if this file accumulates data. */
export const inStandardFlow = (file: Compilation, changes?: Partial<Settings>): Compilation => ({
  ...file,
  home: homeOf(file),
  settings: { ...file.settings, accumulates: false, ...changes },
});

/** Thrown to stop compiling the current task, after its error has been recorded. */
export class CompileAbort extends Error {}

const RUNTIME_ARGUMENTS = ['context', 'input', 'output', 'secrets', 'authorization', 'task', 'workflow', 'runtime'];

/** What a site inherits from the tasks that enclose it. */
interface EnclosingScope {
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
    readonly around: EnclosingScope = { variables: RUNTIME_ARGUMENTS, siblings: [], inUndo: false },
  ) {}

  at(...steps: Path): Site {
    return new Site(this.file, [...this.path, ...steps], this.around);
  }

  within(changes: Partial<EnclosingScope>): Site {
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
    throw new CompileAbort();
  }

  /** For a part of the standard that Unwind does not run. */
  unsupported(what: string): never {
    return this.refuse(`${what} is not supported`, true);
  }

  /** Records that the file uses a registered step. `alternatives` are the other names that could have been meant. */
  needsStep(name: string, alternatives: Iterable<string> = []): void {
    const { knownSteps, steps, use } = this.file;
    if (knownSteps && !knownSteps.includes(name)) {
      const names = [...knownSteps, ...Object.keys(use.functions ?? {}), ...alternatives];
      const none = knownSteps.length > 0 ? '' : ', and no steps were given';
      this.refuse(`there is no step or function ${JSON.stringify(name)}${none}${suggestion(name, names)}`);
    }
    steps.add(name);
  }

  needsProcesses(): void {
    if (this.file.noProcesses) this.refuse(this.file.noProcesses, true);
  }

  /** Adds a portability note for each of `keys`, which are Unwind's additions to the standard, that `value` has. */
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
    const unknownKeys = error.issues.map(({ path }) => path as Path);
    for (const path of unknownKeys)
      this.at(...path).report(
        'warning',
        `the key ${JSON.stringify(path.at(-1))} means nothing here, and is ignored`,
        true,
      );
    return unknownKeys.reduce(without, value as Json) as z.infer<Shape>;
  }

  /** Catches a `CompileAbort`, so that one pass over the file finds all its errors. */
  attempt<Result>(compile: () => Result): Result | undefined {
    try {
      return compile();
    } catch (error) {
      if (error instanceof CompileAbort) return undefined;
      throw error;
    }
  }

  /** Looks a name up in `use`. A value that is not a string is an inline definition, and is returned as it is. */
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
