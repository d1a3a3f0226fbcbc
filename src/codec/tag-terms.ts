// A tag is indexed by a term: a digest of its name and value. With a codec the digest is keyed, so that nobody can test
// a guess without the key. Terms are a storage format.
import { createHash } from 'node:crypto';
import { isUint8Array } from 'node:util/types';
import { EngineError } from '../core/engine-error.ts';
import { messageOf } from '../core/failure.ts';
import type { Tags } from '../core/tags.ts';
import type { Codec } from './codec.ts';

/** Terms begin with one of these. The unkeyed ones sort first. */
const UNKEYED = 'c';
export const KEYED = 'k';
const TERM_BYTES = 16;

const bytesOf = (tags: Tags) => Object.entries(tags).map(([name, value]) => Buffer.from(`${name}=${value}`));
const termOf = (kind: string, digest: Uint8Array) =>
  kind +
  createHash('sha256')
    .update(digest)
    .digest('hex')
    .slice(0, 2 * TERM_BYTES);

const unkeyedTerms = (tags: Tags) => bytesOf(tags).map((bytes) => termOf(UNKEYED, bytes));

/** The terms under each of the codec's keys, the current key first. */
async function keyedTerms(codec: Codec, tags: Tags): Promise<string[][]> {
  try {
    const digests = await Promise.all(bytesOf(tags).map(async (bytes) => codec.digests!(bytes)));
    if (!digests.every((list) => Array.isArray(list) && list.length > 0 && list.every(isUint8Array)))
      throw new TypeError('`digests` must give a list of one Uint8Array for each key');
    return (digests[0] ?? []).map((_, key) => digests.map((list) => termOf(KEYED, list[key]!)));
  } catch (cause) {
    throw new EngineError('encoding', `the codec cannot digest a tag: ${messageOf(cause)}`, { cause });
  }
}

/** What a run with these tags is indexed by. A codec with no `digests` gets no index, rather than one that leaks. */
export async function termsToStore(codec: Codec | undefined, tags: Tags): Promise<string[]> {
  if (!codec) return unkeyedTerms(tags);
  return (codec.digests && (await keyedTerms(codec, tags))[0]) ?? [];
}

/**
 * A run has these tags if it has all the terms of any one list, since all of a run's terms are made with one key. An
 * unkeyed term gives the value away to whoever sees the query, so it is used only if there are runs from before the key.
 */
export async function termsToFind(
  codec: Codec | undefined,
  tags: Tags,
  hasUnkeyedTerms: () => Promise<boolean>,
): Promise<string[][]> {
  if (!codec) return [unkeyedTerms(tags)];
  if (!codec.digests)
    throw new EngineError('invalid', 'runs cannot be found by their tags, since the codec has no `digests` function');
  const keyed = await keyedTerms(codec, tags);
  const lists = (await hasUnkeyedTerms()) ? [...keyed, unkeyedTerms(tags)] : keyed;
  // One key may be listed under two ids.
  return [...new Map(lists.map((terms) => [terms[0], terms])).values()];
}

export const tagsNeedKey = (): EngineError =>
  new EngineError('encoding', 'the runs are encrypted, and finding them by their tags needs the key: set UNWIND_KEYS');
