import { readFileSync } from 'node:fs';
import { dirname, isAbsolute, relative, resolve } from 'node:path';
import { parse } from '@babel/parser';
import type { Node } from '@babel/types';
import { aliasedModule, moduleAt, projectOf, SOURCE_FILE } from '../../../hosts/project.ts';
import type { Ignore, Position } from '../finding.ts';
import { ignoresIn } from '../ignores.ts';
import { type Spot, syntaxOf } from './syntax.ts';

/** A module, parsed. */
export interface Source {
  /** Its name in reports. Empty for code that is in no file. */
  file: string;
  text: string;
  program: Spot;
  ignores: Ignore[];
}

export const positionOf = ({ loc }: Pick<Node, 'loc'>): Position => ({
  line: loc!.start.line,
  column: loc!.start.column + 1,
});

export const linesOf = (text: string): string[] => text.split(/\r\n|[\n\r\u2028\u2029]/);

/** A module and those of the user's own that it imports. Each is parsed when it is first needed, and none is run. */
export class Sources {
  readonly root: Source;
  private readonly byName = new Map<string, Source>();
  private readonly byPath = new Map<string, Source | undefined>();
  private readonly imports = new Map<string, Source | undefined>();

  /** Throws the parser's error for a mistake in the syntax. */
  constructor(text: string, file = '') {
    this.root = this.parse(text, file);
    const path = file && moduleAt(resolve(file));
    if (path) this.byPath.set(path, this.root);
  }

  get all(): Source[] {
    return [...this.byName.values()];
  }

  of({ loc }: Node): Source {
    return this.byName.get(loc?.filename ?? '') ?? this.root;
  }

  textOf(node: Node): string {
    return this.of(node).text.slice(node.start!, node.end!);
  }

  /** The module that an import at `node` names. Undefined for a package, and for a file that cannot be read. */
  imported(node: Node, specifier: string): Source | undefined {
    const { file } = this.of(node);
    const key = `${file}\n${specifier}`;
    if (file && !this.imports.has(key)) this.imports.set(key, this.find(resolve(file), specifier));
    return this.imports.get(key);
  }

  private find(from: string, specifier: string): Source | undefined {
    const path = /^\.\.?(\/|$)/.test(specifier)
      ? moduleAt(resolve(dirname(from), specifier))
      : aliasedModule(projectOf(from), specifier);
    if (!path || !SOURCE_FILE.test(path) || /[\\/]node_modules[\\/]/.test(path)) return undefined;
    if (!this.byPath.has(path)) this.byPath.set(path, this.read(path));
    return this.byPath.get(path);
  }

  private read(path: string): Source | undefined {
    try {
      return this.parse(readFileSync(path, 'utf8'), isAbsolute(this.root.file) ? path : relative('', path));
    } catch {
      // The calls into it are then reported as not read.
      return undefined;
    }
  }

  private parse(text: string, file: string): Source {
    const { program, comments } = parse(text, {
      sourceType: 'unambiguous',
      sourceFilename: file,
      attachComment: false,
      plugins: syntaxOf(file),
    });
    const written = (comments ?? []).map((comment) => ({ ...positionOf(comment), text: comment.value }));
    const source = { file, text, program: { node: program }, ignores: ignoresIn(written, linesOf(text)) };
    this.byName.set(file, source);
    return source;
  }
}
