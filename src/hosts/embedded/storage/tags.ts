import type { Sealer } from '../../../codec/sealer.ts';
import { termsToStore } from '../../../codec/tag-terms.ts';
import { EngineError } from '../../../core/engine-error.ts';
import { type Tags, unlessEmpty } from '../../../core/tags.ts';
import type { RunRow } from '../../../store/rows.ts';
import type { EffectOf } from '../../../store/writes.ts';

// A codec binds what it encodes to this text, so it is part of the stored format.
const placeOf = (id: string) => `the tags of run ${JSON.stringify(id)}`;

export async function tagEffect(sealer: Sealer, id: string, tags: Tags, isFirst = false): Promise<EffectOf<'tag'>> {
  const stored = unlessEmpty(tags) ? await sealer.seal(tags, placeOf(id)) : null;
  return { kind: 'tag', stored, terms: await termsToStore(sealer.codec, tags), isFirst };
}

/** Undefined too if this process lacks the run's key, since a list must work without it. */
export async function openTags(sealer: Sealer, { id, tags }: RunRow): Promise<Tags | undefined> {
  if (tags === null) return undefined;
  try {
    return await sealer.open<Tags>(tags, placeOf(id));
  } catch (error) {
    if (error instanceof EngineError && error.code === 'encoding') return undefined;
    throw error;
  }
}
