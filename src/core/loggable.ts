import { messageOf } from './failure.ts';
import type { Json } from './json.ts';
import { describeLoss, toPayload } from './payload.ts';

/** Never throws: data that cannot be logged must not fail the run or the step. */
export function loggable(data: unknown): Json {
  try {
    return toPayload(data, 'what is logged', describeLoss);
  } catch (error) {
    return messageOf(error);
  }
}
