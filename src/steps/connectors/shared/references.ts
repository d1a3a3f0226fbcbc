import { unescape } from 'node:querystring';
import { isObject, type Json, type JsonObject, member, setMember } from '../../../core/json.ts';
import type { ConnectorContext } from '../../context.ts';
import { badDocument, MOST_FILES, readSource, referredTo, type DocumentSource } from './source.ts';

/** The member of a document that holds the files that it refers to. */
const BUNDLED = 'x-unwind-files';
/** A longer chain of references is taken for a cycle. */
const MOST_REFERENCES = 32;

const childOf = (value: Json | undefined, part: string) =>
  typeof value === 'object' && value
    ? member(value as JsonObject, part.replaceAll('~1', '/').replaceAll('~0', '~'))
    : undefined;

/** The value that a JSON Pointer leads to. */
export const pointedAt = (root: Json | undefined, pointer: string): Json | undefined =>
  pointer.split('/').slice(1).reduce(childOf, root);

/** An OpenAPI or AsyncAPI document whose every `$ref` is internal. Calls share it, so nothing may change `spec`. */
export class ApiDocument {
  constructor(
    readonly source: DocumentSource,
    readonly spec: JsonObject,
  ) {}

  /** The map that a value is or refers to. Anything else counts as an empty map. */
  map(value: Json | undefined): JsonObject {
    const target = this.resolve(value);
    return isObject(target) ? target : {};
  }

  /** The list that a value is or refers to. Anything else counts as an empty list. */
  list(value: Json | undefined): Json[] {
    const target = this.resolve(value);
    return Array.isArray(target) ? target : [];
  }

  private resolve(start: Json | undefined): Json | undefined {
    let hops = 0;
    const follow = (value: Json | undefined): Json | undefined => {
      if (!isObject(value) || typeof value.$ref !== 'string') return value;
      const parts = unescape(value.$ref).split('/').slice(1);
      // A pointer may pass through another reference on its way.
      const step = (parent: Json | undefined, part: string) => childOf(parent, part) ?? childOf(follow(parent), part);
      const target = hops++ < MOST_REFERENCES ? parts.reduce(step, this.spec) : undefined;
      if (target === undefined) throw badDocument(this.source, `has a broken $ref: ${value.$ref}`);
      return follow(target);
    };
    return follow(start);
  }
}

/**
 * Reads a document and the files that it refers to, keeping only the members that `isNeeded` accepts. The files are
 * fetched here, and not by a library, so that they get the step's size limit, credentials and signal.
 */
export async function readDocument(
  root: DocumentSource,
  isNeeded: (key: string, parentKey: string) => boolean,
  step: ConnectorContext,
): Promise<ApiDocument> {
  const pointers = new Map([[root.url.href, '#']]);
  const waiting: DocumentSource[] = [];

  function internalize(reference: string, from: URL): string {
    const [file = '', fragment = ''] = reference.split('#');
    const target = referredTo(file, from, root);
    if (!pointers.has(target.url.href)) {
      if (pointers.size === MOST_FILES) throw badDocument(root, `is made of more than ${MOST_FILES} files`);
      pointers.set(target.url.href, `#/${BUNDLED}/file${waiting.push(target) - 1}`);
    }
    return pointers.get(target.url.href)! + fragment;
  }

  function rewrite(value: Json, from: URL, parentKey = ''): Json {
    if (Array.isArray(value)) return value.map((item) => rewrite(item, from));
    // A BigInt reaches a request only as a parameter's default, which is sent as text.
    if (typeof value === 'bigint') return String(value);
    if (!isObject(value)) return value;
    const copy: JsonObject = {};
    for (const [key, inner] of Object.entries(value)) {
      if (key === '$ref' && typeof inner === 'string') copy.$ref = internalize(inner, from);
      else if (isNeeded(key, parentKey)) setMember(copy, key, rewrite(inner, from, key));
    }
    return copy;
  }

  async function read(source: DocumentSource) {
    const file = await readSource(source, step);
    if (!pointers.has(file.url.href)) pointers.set(file.url.href, pointers.get(source.url.href)!);
    return { url: file.url, content: rewrite(file.content, file.url) };
  }

  const { url, content } = await read(root);
  const files: JsonObject = {};
  // Reading a file may add to the list, and the loop goes on to what was added.
  for (const [index, file] of waiting.entries()) files[`file${index}`] = (await read(file)).content;
  return new ApiDocument({ ...root, url }, { ...(isObject(content) ? content : {}), [BUNDLED]: files });
}
