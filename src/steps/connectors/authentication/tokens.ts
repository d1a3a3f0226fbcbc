import { stringifyJson } from '../../../core/json-text.ts';
import type { ConnectorContext } from '../../context.ts';
import { Cache } from '../shared/cache.ts';
import type { AccessToken } from './grant.ts';
import type { TokenPolicy } from './policy.ts';

const MOST_TOKENS = 1000;

const tokens = new Cache<AccessToken>('an access token', MOST_TOKENS, ({ renewAt }) => Date.now() < renewAt);

/**
 * Calls `use` with an access token. A cached token may have been revoked, so a rejection is retried once with a new
 * token.
 */
export async function withToken<Result>(
  policy: TokenPolicy,
  step: ConnectorContext,
  use: (token: string) => Promise<Result>,
  isRefused: (outcome: { result?: Result; error?: unknown }) => boolean,
  mayTryAgain = true,
): Promise<Result> {
  let isNew = false;
  const token = await tokens.get(stringifyJson(policy), step.signal, async (stale) => {
    isNew = true;
    return (await import('./grant.ts')).obtainToken(policy, stale, step);
  });
  step.conceal(token.access);
  const using = use(token.access);
  const outcome = await using.then(
    (result) => ({ result }),
    (error: unknown) => ({ error }),
  );
  if (!isRefused(outcome)) return using;
  token.renewAt = 0;
  return mayTryAgain && !isNew ? withToken(policy, step, use, isRefused, false) : using;
}
