import { isObject, type Json, type JsonObject, setMember } from '../../../core/json.ts';
import type { ConnectorContext } from '../../context.ts';
import { isHttp } from '../http/request.ts';
import { badDocument, readSource, type Source } from './source.ts';

const MOST_FILES = 200;
const BUNDLED = 'x-unwind-files';

/** No request depends on these. They are most of a large document, and expanding their cycles can take minutes. */
const UNUSED = /^(?:schemas?|definitions|responses|examples?|callbacks|webhooks)$/;
/** The keys of these maps are names that an author chose, not keywords. */
const NAME_MAPS = /^(?:parameters|requestBodies|pathItems|securitySchemes|securityDefinitions|variables|encoding)$/;

/**
 * Reads a document and the files it refers to, into one value whose every `$ref` is internal. Left to fetch them
 * itself, swagger-client would use a cache and a fetcher that are global to the process, with no limits or signal.
 */
export async function bundle(root: Source, step: ConnectorContext): Promise<{ url: URL; spec: JsonObject }> {
  const pointers = new Map([[root.url.href, '#']]);
  const waiting: URL[] = [];

  function internalize(reference: string, from: URL): string {
    const [file = '', fragment = ''] = reference.split('#');
    const target = URL.parse(file, from.href);
    if (!target || !(isHttp(target) || (target.protocol === 'file:' && from.protocol === 'file:')))
      throw badDocument(from, 'has a $ref that it may not follow: only a local document can refer to local files');
    if (!pointers.has(target.href)) {
      if (pointers.size === MOST_FILES) throw badDocument(root.url, `is made of more than ${MOST_FILES} files`);
      pointers.set(target.href, `#/${BUNDLED}/file${waiting.push(target) - 1}`);
    }
    return pointers.get(target.href)! + fragment;
  }

  function rewrite(value: Json, from: URL, parentKey = ''): Json {
    if (Array.isArray(value)) return value.map((item) => rewrite(item, from));
    if (!isObject(value)) return value;
    const copy: JsonObject = {};
    for (const [key, inner] of Object.entries(value)) {
      if (key === '$ref' && typeof inner === 'string') copy.$ref = internalize(inner, from);
      else if (!UNUSED.test(key) || NAME_MAPS.test(parentKey)) setMember(copy, key, rewrite(inner, from, key));
    }
    return copy;
  }

  async function read(url: URL) {
    const authentication = url.origin === root.url.origin ? root.authentication : undefined;
    const file = await readSource({ url, authentication }, step);
    if (!pointers.has(file.url.href)) pointers.set(file.url.href, pointers.get(url.href)!);
    return { url: file.url, content: rewrite(file.content, file.url) };
  }

  const { url, content } = await read(root.url);
  const files: JsonObject = {};
  // Reading a file may add to the list, and the loop goes on to what was added.
  for (const [index, file] of waiting.entries()) files[`file${index}`] = (await read(file)).content;
  return { url, spec: { ...(isObject(content) ? content : {}), [BUNDLED]: files } };
}
