import { EngineError } from '../core/engine-error.ts';
import type { ApiContext } from './context.ts';
import type { Grant } from './index.ts';
import { RequestError } from './problems.ts';

const LONGEST_NAME = 200;

/** Nothing but a grant lets a request in: `true`, or the application's user returned by mistake, does not. */
export function checkGrant(verdict: unknown): Grant {
  if (!verdict)
    throw new RequestError('forbidden', 'you have no access: sign in to the application, and load the page again');
  const { access, name } = verdict as { access?: unknown; name?: unknown };
  if ((access !== 'read' && access !== 'full') || typeof (name ?? '') !== 'string')
    throw new TypeError("authorize must return { access: 'read' or 'full', name }, a Response, or nothing");
  return { access, name: (name as string | undefined)?.slice(0, LONGEST_NAME) };
}

/**
 * A browser sends the application's cookie with the requests of any page. It says where a request comes from in
 * `Sec-Fetch-Site`, which no proxy's rewriting of `Host` affects, or over plain HTTP only in `Origin`. A request with
 * neither does not come from a page on another origin.
 */
export function refuseCrossOrigin({ req }: ApiContext): void {
  const { origin, host = new URL(req.url).host, 'sec-fetch-site': site } = req.header();
  const isOwn =
    site === undefined
      ? origin === undefined || URL.parse(origin)?.host === host
      : site === 'same-origin' || site === 'none';
  if (!isOwn) throw new RequestError('forbidden', 'a page on another origin cannot use this server');
}

/** The path without its last slash, so the root is the empty text. */
export function checkPath(path: unknown): string {
  if (typeof path === 'string' && /^(?=\/)(\/[\w~-][\w.~-]*)*\/?$/.test(path)) return path.replace(/\/$/, '');
  throw new EngineError('invalid', "`path` is where the handler is mounted, such as '/ops' or '/', with no pattern");
}
