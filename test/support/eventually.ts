import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';

/** As `expect.poll`, for a look that is costly. It looks less and less often, to leave the processor to what it waits for. */
export function eventually(look) {
  let looks = 0;
  return expect.poll(async () => {
    if (looks > 0) await sleep(Math.min(looks * 10, 400));
    looks++;
    return look();
  });
}
