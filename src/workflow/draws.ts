import { sha256 } from '@noble/hashes/sha2.js';
import { utf8ToBytes } from '@noble/hashes/utils.js';
import { fractionOf, keyOf } from '../core/keys.ts';
import type { CoreRun } from '../core/run.ts';
import { generationOf } from './program.ts';

const HASH_BYTES = 32;

/**
 * The deterministic random values behind `Math.random` and `crypto` in workflow code. Each kind has its own counter,
 * apart from `run.random()` and `run.uuid()`, so that adding a call of one kind does not change the values of the
 * others.
 */
class Draws {
  counts = { fraction: 0, uuid: 0, bytes: 0, integer: 0 };
  private readonly seed: string;

  constructor(run: CoreRun) {
    this.seed = `${run.info.nonce}:draws@${generationOf(run).number}`;
  }

  fraction(): number {
    return fractionOf(this.next('fraction'));
  }

  uuid(): string {
    return keyOf(this.next('uuid'));
  }

  /** An integer in [least, limit). */
  integer(least: number, limit: number): number {
    const drawn = BigInt(`0x${keyOf(this.next('integer')).replaceAll('-', '')}`);
    return least + Number(drawn % BigInt(limit - least));
  }

  fill({ buffer, byteOffset, byteLength }: ArrayBufferView): void {
    const bytes = new Uint8Array(buffer, byteOffset, byteLength);
    const seed = this.next('bytes');
    for (let at = 0; at < bytes.length; at += HASH_BYTES)
      bytes.set(sha256(utf8ToBytes(`${seed}:${at}`)).subarray(0, bytes.length - at), at);
  }

  private next(kind: keyof Draws['counts']): string {
    return `${this.seed}:${kind}:${this.counts[kind]++}`;
  }
}

const draws = new WeakMap<CoreRun, Draws>();

export function drawsOf(run: CoreRun): Draws {
  if (!draws.has(run)) draws.set(run, new Draws(run));
  return draws.get(run)!;
}

/** Runs `work`, which will not be replayed, and then resets the counters so that later random values are unaffected. */
export function withoutDrawing<Result>(run: CoreRun, work: () => Result): Result {
  const [counts, own] = [{ ...drawsOf(run).counts }, run.state.draws];
  try {
    return work();
  } finally {
    drawsOf(run).counts = counts;
    run.state.draws = own;
  }
}

/** What `performance.now()` gives in workflow code. */
export const elapsedIn = (run: CoreRun): number => run.host.now() - run.info.startedAt;
