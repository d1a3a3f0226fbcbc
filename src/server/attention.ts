import { toMilliseconds } from '../core/duration.ts';
import { Engine } from '../engine/engine.ts';
import type { Attention } from './api.ts';

export const LONG_RETRY = '5m';

export async function causeGroups(
  engine: Engine,
  retryingFor: string,
  most: number,
): Promise<Pick<Attention, 'groups' | 'truncated'>> {
  const groups =
    (await Engine.inside(engine)
      .backend()
      .causes?.(toMilliseconds(retryingFor), most + 1)) ?? [];
  return { groups: groups.slice(0, most), truncated: groups.length > most };
}
