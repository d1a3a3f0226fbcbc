import { Failure } from 'unwind';

/** Stands in for a carrier, which fails its first three calls and then recovers. */
let calls = 0;

export function liveRate({ kilos }) {
  if (++calls <= 3) throw new Failure({ type: 'CarrierDown', status: 503 });
  return { rate: 'live', cents: 300 + 90 * kilos };
}

export function flatRate({ kilos }) {
  return { rate: 'flat', cents: kilos > 5 ? 1500 : 800 };
}
