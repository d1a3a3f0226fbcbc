import type { Json } from '../core/json.ts';

/** The text is not a jq program. `offset` counts UTF-16 units from the start of the source. */
export class JqSyntaxError extends Error {
  override readonly name = 'JqSyntaxError';
  readonly offset: number;
  /** The name of a function that is not defined with any number of arguments. */
  readonly unknownName?: string;

  constructor(message: string, offset: number, unknownName?: string) {
    super(message);
    this.offset = offset;
    if (unknownName !== undefined) this.unknownName = unknownName;
  }
}

/** An error that the program did not catch or, when `exhausted` is set, a budget that it used up. */
export class JqError extends Error {
  override readonly name = 'JqError';
  readonly value: Json;
  readonly exhausted: boolean;

  constructor(message: string, value: Json = message, exhausted = false) {
    super(message);
    this.value = value;
    this.exhausted = exhausted;
  }
}
