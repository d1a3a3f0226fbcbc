/** Keys and indexes from the root of a file to one value in it. */
export type Path = readonly (string | number)[];

/** Something found in a definition. `portability` marks what another runtime of the standard would not accept. */
export interface Finding {
  severity: 'error' | 'warning' | 'portability';
  message: string;
  path: Path;
  /** The finding is about the last key of the path, not its value. */
  atKey?: boolean;
}

/** A finding with its place in the file. */
export interface Diagnostic {
  severity: Finding['severity'];
  message: string;
  file: string;
  line: number;
  column: number;
  /** The text of that line. */
  excerpt: string;
}

const EXCERPT_WIDTH = 160;

export function formatDiagnostic({ severity, message, file, line, column, excerpt }: Diagnostic): string {
  const from = excerpt.length > EXCERPT_WIDTH ? Math.max(0, column - EXCERPT_WIDTH / 2) : 0;
  const shown = excerpt.slice(from, from + EXCERPT_WIDTH).replace(/\p{Cc}/gu, ' ');
  return `${file}:${line}:${column}: ${severity}: ${message}\n  ${shown}\n  ${' '.repeat(column - 1 - from)}^`;
}

const DEFINITION_ERROR = Symbol.for('unwind.definition-error');

/** A workflow file that cannot run. Its message has every mistake, each as `file:line:column`. */
export class DefinitionError extends Error {
  override readonly name = 'DefinitionError';

  constructor(readonly diagnostics: Diagnostic[]) {
    super(diagnostics.map(formatDiagnostic).join('\n'));
  }

  static {
    Object.defineProperty(this.prototype, DEFINITION_ERROR, { value: true });
  }

  /** Also true of an error from another copy of this package, as for EngineError. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    return DEFINITION_ERROR in Object(value);
  }
}
