import { KEYED } from '../../codec/tag-terms.ts';
import type { Handlers } from './handlers.ts';
import { change, payload, type Query, texts, value } from './query.ts';

export const tagReads = {
  *hasUnkeyedTerms(): Query<boolean> {
    return ((yield* value<string>`SELECT min(term) FROM run_tags`) ?? KEYED) < KEYED;
  },
};

export const tagEffects = {
  *tag({ stored, terms, isFirst }, run) {
    if (!isFirst) yield* change`DELETE FROM run_tags WHERE run = ${run}`;
    yield* change`UPDATE runs SET tags = ${stored === null ? null : payload(stored)} WHERE key = ${run}`;
    if (terms.length > 0)
      yield* change`INSERT INTO run_tags (run, term, started_at)
        SELECT runs.key, given.value, started_at FROM runs, ${texts(terms)} AS given WHERE runs.key = ${run}`;
  },
} satisfies Partial<Handlers>;
