/** A longer wait is more likely a mistake, such as a timestamp sent as seconds, and would park the run. */
const LONGEST_WAIT = 24 * 60 * 60 * 1000;

/** The wait that a Retry-After header asks for, as a duration. */
export function parseRetryAfter(header = ''): string | undefined {
  const wait = /^\d+(?:\.\d+)?$/.test(header) ? Math.round(Number(header) * 1000) : Date.parse(header) - Date.now();
  if (!(wait > 0 && wait <= LONGEST_WAIT)) return undefined;
  return wait % 1000 === 0 ? `${wait / 1000}s` : `${wait}ms`;
}
