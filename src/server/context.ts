import type { OpenAPIHono } from '@hono/zod-openapi';
import type { Context } from 'hono';
import type { Engine } from '../engine/engine.ts';
import type { ServerInfo } from './api.ts';
import type { Breakers } from './breakers.ts';
import type { Catalog } from './catalog.ts';
import type { Grant } from './index.ts';
import type { Limits } from './limits.ts';
import type { Metrics } from './metrics/index.ts';
import type { RequestError } from './problems.ts';
import type { Stalls } from './stalls.ts';

/** Who has sent a request. */
export interface Caller {
  mayAct: boolean;
  /** For a caller who may only read, it was given no key, so no route can decrypt anything for them. */
  engine: Engine;
  /** The operator's name, where an application's login gives it. */
  name?: string;
}

/** What the routes work with. */
export interface Service {
  host: ServerInfo['host'];
  engine: Engine;
  /** Where it is mounted, with no last slash. Routes see their paths without it. */
  path: string;
  /** Throws unless the request may use the API and the metrics. */
  identify: (context: ApiContext) => Caller | Promise<Caller>;
  catalog: Catalog;
  limits: Limits;
  breakers: Breakers;
  stalls: Stalls;
  metrics: Metrics;
  /** Logs an internal error, and returns the generic error that the caller gets instead. */
  report: (error: unknown) => RequestError;
  /** Aborts when the server begins to drain. */
  draining: AbortSignal;
}

export interface ApiEnvironment {
  /** `grant` is what the login of the application allows, where the handler is mounted in one. */
  Bindings: { grant?: Grant };
  Variables: Caller & {
    /** Set by a route that goes on writing after it has returned its response. */
    streaming?: Promise<unknown>;
    /** The body of a POST. */
    bytes: Buffer;
  };
}

export type Api = OpenAPIHono<ApiEnvironment>;
export type ApiContext = Context<ApiEnvironment>;
