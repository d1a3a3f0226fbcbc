import type { HttpBindings } from '@hono/node-server';
import type { OpenAPIHono } from '@hono/zod-openapi';
import type { Context } from 'hono';
import type { Engine } from '../engine/engine.ts';
import type { Tokens } from './access.ts';
import type { ServerInfo } from './api.ts';
import type { Breakers } from './breakers.ts';
import type { Catalog } from './catalog.ts';
import type { Limits } from './limits.ts';
import type { Metrics } from './metrics/index.ts';
import type { RequestError } from './problems.ts';
import type { Stalls } from './stalls.ts';

/** What the routes work with. */
export interface Service {
  host: ServerInfo['host'];
  engine: Engine;
  /** Serves the read-only token. It was given no key, so no route can decrypt anything for that token. */
  keyless: Engine;
  tokens: Tokens;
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
  Bindings: HttpBindings;
  Variables: {
    mayAct: boolean;
    /** The engine for the caller's token. */
    engine: Engine;
    /** The body of a POST. */
    bytes: Buffer;
  };
}

export type Api = OpenAPIHono<ApiEnvironment>;
export type ApiContext = Context<ApiEnvironment>;
