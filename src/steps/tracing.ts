import {
  type Context,
  context,
  INVALID_SPAN_CONTEXT,
  propagation,
  ROOT_CONTEXT,
  type Span,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import type { RunInfo } from '../core/state.ts';
import { VERSION } from '../core/version.ts';

// OpenTelemetry. All of this does nothing until the process registers an SDK. Spans hold no user data.

/** Not kept, since an SDK may be registered later and through another copy of the API. */
export const tracer = () => trace.getTracer('unwind', VERSION);

export function isValid(span: Span): boolean {
  const identity = span.spanContext();
  return identity !== INVALID_SPAN_CONTEXT && trace.isSpanContextValid(identity);
}

/** The headers that pass a trace on. */
export function traceHeaders(within: Context = context.active()): Record<string, string> {
  const headers = {};
  propagation.inject(within, headers);
  return headers;
}

/** Starts a run inside a span. The run keeps that span's headers, so that its steps join one trace across restarts. */
export function traceStart(
  workflow: string,
  id: string,
  start: (trace: RunInfo['trace']) => Promise<void>,
): Promise<void> {
  const span = tracer().startSpan(`start ${workflow}`, {
    attributes: { 'unwind.workflow': workflow, 'unwind.run': id },
  });
  return isValid(span) ? startWithin(span, start) : start(undefined);
}

async function startWithin(span: Span, start: (trace: RunInfo['trace']) => Promise<void>): Promise<void> {
  try {
    await start(traceHeaders(trace.setSpan(ROOT_CONTEXT, span)));
  } catch (error) {
    span.setStatus({ code: SpanStatusCode.ERROR });
    throw error;
  } finally {
    span.end();
  }
}
