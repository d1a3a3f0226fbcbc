import { suggestion } from '../core/suggest.ts';

/** The names that an object of options may have. A list gives the values allowed, and `ANY` leaves a value to its reader. */
export type Shape = { readonly [name: string]: Shape | readonly unknown[] | typeof ANY };

const ANY = true;
const FLAG = [true, false];

const POLICY = {
  retry: {
    delay: ANY,
    backoff: { constant: {}, linear: { max: ANY }, exponential: { factor: ANY, max: ANY } },
    jitter: { from: ANY, to: ANY },
    limit: { attempt: { count: ANY, duration: ANY }, duration: ANY },
  },
  timeout: { after: ANY, attempt: ANY, heartbeat: ANY },
  readOnly: FLAG,
  idempotency: { window: ANY },
  dependency: {
    name: ANY,
    breaker: { failures: ANY, cooldown: ANY },
    concurrency: ANY,
    rate: { count: ANY, per: ANY },
  },
  whenUnavailable: ['wait', 'fail'],
} as const;

export const CALL: Shape = { ...POLICY, idempotency: { key: ANY, window: ANY }, undo: ANY, commit: FLAG };
export const UNDO: Shape = {
  ...POLICY,
  step: ANY,
  with: ANY,
  after: ['success', 'attempt'],
  settle: ANY,
  onFailure: ['continue', 'block'],
};
export const WAIT: Shape = { timeout: ANY };
export const RECEIVE: Shape = { ...WAIT, where: ANY };
export const UPDATE: Shape = { validate: ANY };

/** Workflows load without being type checked, and a misspelt `undo` would be found only when it was needed. */
export function checkOptions(given: unknown, shape: Shape, path: string): void {
  const names = Object.keys(shape);
  if (typeof given !== 'object' || given === null)
    throw new TypeError(`${path} must be an object: { ${names.join(', ')} }`);
  for (const [name, value] of Object.entries(given)) {
    if (!names.includes(name)) throw new TypeError(`${path} has no ${JSON.stringify(name)}${suggestion(name, names)}`);
    const allowed = shape[name]!;
    if (value === undefined || allowed === ANY) continue;
    if (!Array.isArray(allowed)) checkOptions(value, allowed as Shape, `${path}.${name}`);
    else if (!allowed.includes(value))
      throw new TypeError(`${path}.${name} must be ${allowed.join(' or ')}, not ${JSON.stringify(value)}`);
  }
}
