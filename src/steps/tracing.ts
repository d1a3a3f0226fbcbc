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

/** Not cached, since an SDK may be registered later and through another copy of the API. */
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

/**
 * The trace headers that a run stores. They always include `traceparent`, since propagators may be absent or change
 * later.
 */
function storedTrace(span: Span): RunInfo['trace'] {
  const { traceId, spanId, traceFlags } = span.spanContext();
  const traceparent = `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')}`;
  return { traceparent, ...traceHeaders(trace.setSpan(ROOT_CONTEXT, span)) };
}

/** The context of the span that started a run. */
export function contextOfRun(stored: RunInfo['trace']): Context {
  if (!stored) return ROOT_CONTEXT;
  const extracted = propagation.extract(ROOT_CONTEXT, stored);
  const [, traceId, spanId, flags] = /^00-(\w{32})-(\w{16})-(\w\w)$/.exec(stored.traceparent ?? '') ?? [];
  if (!traceId || trace.getSpanContext(extracted)) return extracted;
  return trace.setSpanContext(extracted, {
    traceId,
    spanId: spanId!,
    traceFlags: parseInt(flags!, 16),
    isRemote: true,
  });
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
    await start(storedTrace(span));
  } catch (error) {
    span.setStatus({ code: SpanStatusCode.ERROR });
    throw error;
  } finally {
    span.end();
  }
}
