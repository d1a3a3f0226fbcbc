import type { Json } from '../../core/json.ts';
import { spend } from './budget.ts';

const FRAMES_PER_STEP = 8;

/** One binding at run time: a variable, a label or a function's argument. Scopes are chains of these. */
export interface Frame {
  readonly parent: Frame | undefined;
  readonly value: Json;
}

export const ROOT: Frame = { parent: undefined, value: null };

export function ancestor(frame: Frame, distance: number): Frame {
  if (distance >= FRAMES_PER_STEP) spend(Math.floor(distance / FRAMES_PER_STEP));
  for (; distance > 0; distance--) frame = frame.parent as Frame;
  return frame;
}
