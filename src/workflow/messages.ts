import type { Whole } from './recorded.ts';

/**
 * The signals, queries and updates of a workflow. Declared as the second type of `Run`, they are checked in the workflow
 * and on its runs' handles.
 *
 * ```ts
 * interface CartMessages {
 *   signals: { close: void; paid: { cents: number } };
 *   queries: { items(): string[] };
 *   updates: { add(item: string): number };
 * }
 * export const cart = workflow(async (run: Run<typeof steps, CartMessages>) => { ... });
 * ```
 */
export interface Messages {
  /** The data of each type of signal. */
  signals?: object;
  /** Each query, as a function of its input. */
  queries?: object;
  /** Each update, as a function of its input. */
  updates?: object;
}

/** Allows any message. Only `any` lets a `Run` or a handle with declared messages stand where one without is expected. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any
export type Undeclared = any;

export type IfDeclared<Declared, Then, Else> = unknown extends Declared ? Else : Then;

type Table<Declared, Kind extends keyof Messages> = Kind extends keyof Declared
  ? NonNullable<Declared[Kind]>
  : Record<never, never>;

type Entry<Declared, Kind extends keyof Messages, Name> = Table<Declared, Kind>[Name & keyof Table<Declared, Kind>];

export type NameIn<Declared, Kind extends keyof Messages> = IfDeclared<
  Declared,
  keyof Table<Declared, Kind> & string,
  string
>;

type Asked = 'queries' | 'updates';
type ArgumentsOf<Handler> = Handler extends (...given: infer Given) => unknown ? Given : never;
type ReplyOf<Handler> = Handler extends (...given: never) => infer Reply ? Awaited<Reply> : never;

// Where nothing is declared, each of these is its last parameter: a type that the call gives or infers.

/** The data of a signal, as the workflow gets it. */
export type SignalData<Declared, Type, Else> = IfDeclared<Declared, Whole<Entry<Declared, 'signals', Type>>, Else>;

/** The input of a query or an update, as its handler gets it. */
export type HandlerInput<Declared, Kind extends Asked, Name, Else> = IfDeclared<
  Declared,
  Whole<ArgumentsOf<Entry<Declared, Kind, Name>>[0]>,
  Else
>;

/** What a handler returns. That of an update may be async. */
export type HandlerOutput<Declared, Kind extends Asked, Name> = IfDeclared<
  Declared,
  Kind extends 'updates' ? Eventually<ReplyOf<Entry<Declared, Kind, Name>>> : ReplyOf<Entry<Declared, Kind, Name>>,
  unknown
>;
type Eventually<Reply> = [Reply] extends [void] ? unknown : Reply | Promise<Reply>;

/** The arguments of `query` or `update` that follow the name. */
export type CallerInput<Declared, Kind extends Asked, Name> = IfDeclared<
  Declared,
  ArgumentsOf<Entry<Declared, Kind, Name>>,
  [input?: unknown]
>;

/** The reply, as the caller gets it. */
export type CallerOutput<Declared, Kind extends Asked, Name, Else> = IfDeclared<
  Declared,
  Whole<ReplyOf<Entry<Declared, Kind, Name>>>,
  Else
>;

type SignalsIn<Signals> = {
  [Type in keyof Signals]-?: { type: Type } & (undefined extends Signals[Type]
    ? { data?: Signals[Type] }
    : { data: Signals[Type] });
}[keyof Signals];

/** The `type` and `data` that a caller may send. */
export type SentSignal<Declared> = IfDeclared<Declared, SignalsIn<Table<Declared, 'signals'>>, unknown>;
