import { getPath } from 'hono/utils/url';
import { EngineError } from '../core/engine-error.ts';
import type { Engine } from '../engine/engine.ts';
import { type Hosting, hostings } from '../engine/hosting.ts';
import { installedPackageUrl } from '../engine/open-lazily.ts';
import { refuseUnknownOptions } from '../engine/options.ts';
import { IS_BUNDLED } from '../steps/package-files.ts';
import { createApp } from './app.ts';
import type { createHandler, HandlerOptions } from './index.ts';
import { DEFAULT_LIMITS, Limits } from './limits.ts';
import { serverLogTo } from './log.ts';
import { checkGrant, checkPath, refuseCrossOrigin } from './login.ts';
import { problemResponse, RequestError } from './problems.ts';
import { monitor, type Monitors } from './service.ts';

type Handler<Context extends unknown[]> = (request: Request, ...context: Context) => Promise<Response>;

const LIMITS = ['maxRequests', 'maxRunning', 'maxUnfinished'] as const;

/** The handlers of one engine share these, so that a framework which reloads its routes adds no pollers. */
const monitorsByEngine = new WeakMap<Engine, Monitors>();

function monitorsOf(engine: Engine, { encrypts, log, closed }: Hosting): Monitors {
  const known = monitorsByEngine.get(engine);
  if (known) return known;
  const monitors = monitor(engine, { paths: [], steps: [], encrypts, log: serverLogTo(log) });
  void monitors.stalls.watch(closed).then(() => monitors.stop());
  monitorsByEngine.set(engine, monitors);
  return monitors;
}

function checkOptions<Context extends unknown[]>(options: HandlerOptions<Context>): void {
  refuseUnknownOptions('createHandler', options, ['path', 'authorize', ...LIMITS]);
  if (typeof options.authorize !== 'function')
    throw new EngineError(
      'invalid',
      'createHandler needs `authorize`, a function that says who may read and who may act',
    );
  for (const name of LIMITS) {
    const { [name]: limit = 1 } = options;
    if (!Number.isSafeInteger(limit) || limit < 1)
      throw new EngineError('invalid', `\`${name}\` is a whole number from 1`);
  }
}

/** On Temporal, a bundled application's engine is of the installed package, and so its handler must be. */
function mountInInstalledCopy<Context extends unknown[]>(
  engine: Engine,
  options: HandlerOptions<Context>,
): Handler<Context> {
  const importing = import(installedPackageUrl('unwind/server')) as Promise<{ createHandler: typeof createHandler }>;
  const mounting = importing.then((installed) => installed.createHandler(engine, options));
  return async (request, ...context) => (await mounting)(request, ...context);
}

export function mount<Context extends unknown[]>(engine: Engine, options: HandlerOptions<Context>): Handler<Context> {
  checkOptions(options);
  const path = checkPath(options.path);
  const hosting = hostings.get(engine);
  if (!hosting && IS_BUNDLED && typeof engine?.start === 'function') return mountInInstalledCopy(engine, options);
  if (!hosting)
    throw new EngineError(
      'invalid',
      'createHandler takes what `await openEngine()` gives, from the same copy of unwind',
    );

  const { authorize, maxRequests = DEFAULT_LIMITS.maxRequests, maxRunning = DEFAULT_LIMITS.maxRunning } = options;
  const monitors = monitorsOf(engine, hosting);
  const app = createApp({
    ...monitors,
    path,
    host: hosting.host,
    draining: hosting.closed,
    limits: new Limits(engine, { maxRequests, maxRunning, maxUnfinished: options.maxUnfinished }),
    async identify(context) {
      refuseCrossOrigin(context);
      const { access, name } = context.env.grant!;
      return { mayAct: access === 'full', name, engine: access === 'full' ? engine : await hosting.keyless() };
    },
  });

  return async (request, ...context) => {
    try {
      const asked = getPath(request);
      if (!`${asked}/`.startsWith(`${path}/`))
        throw new RequestError(
          'not-found',
          `the handler's \`path\` is ${path}, and it was given a request for ${asked}`,
        );
      const verdict = await authorize(request, ...context);
      // A framework may have put a class of its own in place of Response.
      if (verdict && 'arrayBuffer' in Object(verdict) && 'status' in verdict) return verdict;
      return await app.fetch(request, { grant: checkGrant(verdict) });
    } catch (error) {
      const refusal = error instanceof RequestError ? error : monitors.report(error);
      monitors.metrics.countRefusal(refusal.code);
      return problemResponse(refusal);
    }
  };
}
