import { type Duration, toMilliseconds } from './duration.ts';
import type { Json } from './json.ts';
import {
  defaultStatus,
  type Problem,
  shortType,
  type StandardError,
  standardProblem,
  standardType,
} from './problem.ts';

// Tags, because `instanceof` fails between two copies of the package and across a sandbox's border.
const FAILURE = Symbol.for('unwind.failure');
const CANCELLED = Symbol.for('unwind.cancelled');
const tagged = (value: unknown, tag: symbol) => typeof value === 'object' && value !== null && tag in value;

/** The limit also stops a chain of causes that loops. */
const MOST_CAUSES = 16;

export interface FailureOptions {
  /** What filters match. It is stored in the clear, so keep users' data out of it. Defaults to the `runtime` type. */
  type?: string;
  status?: number;
  title?: string;
  detail?: string;
  instance?: string;
  /** `false`: the same input will never succeed. */
  retryable?: boolean;
  /** Replaces the retry policy's next delay. */
  retryAfter?: Duration;
  /** Expected: retried as usual, but logged quietly and ignored by breakers. */
  benign?: boolean;
  cause?: unknown;
  data?: Json;
  /**
   * Whether the attempt may have had its effect all the same. By default it may have if `status` is 408 or 5xx, or if
   * there is no `status` and the failure is neither permanent nor benign.
   */
  outcomeUnknown?: boolean;
  /**
   * The step did nothing at all, and its provider would repeat this refusal to the same key. If the step fails for good
   * with no attempt in doubt, it gets a new idempotency key when it is made again.
   */
  newKey?: boolean;
}

/**
 * A deliberate failure of a step or a workflow.
 *
 * ```ts
 * throw new Failure({ type: 'CardDeclined', status: 402, retryable: false });
 * ```
 */
export class Failure extends Error {
  readonly type: string;
  readonly status: number;
  readonly title?: string;
  readonly detail?: string;
  readonly instance?: string;
  readonly retryable?: false;
  readonly retryAfter?: Duration;
  readonly benign?: true;
  readonly data?: Json;
  readonly undoErrors?: Problem[];
  readonly outcomeUnknown: boolean;
  readonly newKey?: true;

  constructor(options: FailureOptions & Pick<Problem, 'undoErrors'> = {}) {
    if (typeof options !== 'object') throw new TypeError('Failure takes an object, such as { type, detail }');
    const type = String(options.type ?? standardType('runtime'));
    const message = [shortType(type), options.detail ?? options.title].filter(Boolean).join(': ');
    super(message, options.cause === undefined ? undefined : { cause: options.cause });
    if (options.retryAfter !== undefined) toMilliseconds(options.retryAfter);
    this.type = type;
    this.status = options.status ?? defaultStatus(type);
    this.title = options.title;
    this.detail = options.detail;
    this.instance = options.instance;
    this.retryable = options.retryable === false ? false : undefined;
    this.retryAfter = options.retryAfter;
    this.benign = options.benign ? true : undefined;
    this.data = options.data;
    this.undoErrors = options.undoErrors;
    this.newKey = options.newKey ? true : undefined;
    const refusal = options.status === undefined && (options.retryable === false || options.benign === true);
    this.outcomeUnknown = options.outcomeUnknown ?? (!refusal && (this.status >= 500 || this.status === 408));
  }

  static {
    Object.defineProperties(this.prototype, {
      [FAILURE]: { value: true },
      name: { value: 'Failure', writable: true, configurable: true },
    });
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    return this === Failure ? tagged(value, FAILURE) : Function.prototype[Symbol.hasInstance].call(this, value);
  }

  /**
   * Makes a Failure from its data form. It has no stack trace: that would show where the problem was read, not where it
   * arose, and capturing it costs more than a step.
   */
  static from(problem: Problem): Failure {
    const options = problem.cause ? { ...problem, cause: Failure.from(problem.cause) } : problem;
    const { stackTraceLimit } = Error;
    Reflect.set(Error, 'stackTraceLimit', 0);
    try {
      return new Failure(options);
    } finally {
      Reflect.set(Error, 'stackTraceLimit', stackTraceLimit);
    }
  }

  /** The first failure of this type among an error and its causes. Standard types go by short name too: `'timeout'`. */
  static find(error: unknown, type: string): Failure | undefined {
    return causesOf(error).find(
      (link): link is Failure => link instanceof Failure && shortType(link.type) === shortType(type),
    );
  }

  toJSON(): Problem {
    return toProblem(this);
  }
}

/** Thrown into work whose scope was cancelled. It is not a Failure: no filter matches it, and it is never retried. */
export class Cancelled extends Error {
  constructor() {
    super('cancelled');
  }

  static {
    Object.defineProperties(this.prototype, { [CANCELLED]: { value: true }, name: { value: 'Cancelled' } });
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    return tagged(value, CANCELLED);
  }
}

/** An error and then its causes, outermost first. */
export function causesOf(error: unknown): unknown[] {
  const chain = [error];
  for (let link = error; chain.length < MOST_CAUSES; chain.push(link)) {
    link = (link as { cause?: unknown } | null | undefined)?.cause;
    if (link === undefined || link === null) break;
  }
  return chain;
}

export function messageOf(error: unknown): string {
  if (typeof error !== 'object' || error === null) return String(error);
  const { message, code } = error as { message?: unknown; code?: unknown };
  return (
    [message, code].find((text): text is string => typeof text === 'string' && text !== '') ??
    'an error with no message'
  );
}

const MEMBERS = [
  'type',
  'status',
  'title',
  'detail',
  'instance',
  'retryable',
  'retryAfter',
  'benign',
  'data',
  'undoErrors',
] as const;

/** Converts a thrown value that is neither a Failure nor a problem. */
export type ReadError = (error: unknown) => Problem;

const readMessage: ReadError = (error) => standardProblem('runtime', messageOf(error));

function describe(error: unknown, read: ReadError): Problem {
  // A problem that a workflow caught and passes on as a cause keeps its type.
  const { type, status } = (error ?? {}) as Partial<Problem>;
  const isProblem =
    error instanceof Failure ||
    (typeof type === 'string' && typeof status === 'number' && !('stack' in (error as object)));
  if (!isProblem) return read(error);
  const problem: Record<string, unknown> = {};
  for (const name of MEMBERS) if ((error as Problem)[name] !== undefined) problem[name] = (error as Problem)[name];
  return problem as Problem;
}

/** Anything thrown, as data. What is not a Failure becomes a retryable `runtime` error with its message and causes. */
export function toProblem(error: unknown, read = readMessage): Problem {
  return causesOf(error)
    .map((link) => describe(link, read))
    .reduceRight((cause, problem) => ({ ...problem, cause }));
}

export function standardFailure(name: StandardError, detail: string, more?: FailureOptions): Failure {
  return new Failure({ ...standardProblem(name, detail), ...more });
}
