import type { EffectData, EffectKind, EffectResult } from '../writes.ts';
import type { Query } from './query.ts';

/** How each effect is applied. `run` is the key of the run whose batch holds the effect, and `owner` is the commit's. */
export type Handlers = {
  [Kind in EffectKind]: (effect: EffectData<Kind>, run: number, owner: string | null) => Query<EffectResult<Kind>>;
};
