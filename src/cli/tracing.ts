import type { TextMapPropagator } from '@opentelemetry/api';
import type { SpanExporter } from '@opentelemetry/sdk-trace-node';
import { messageOf } from '../core/failure.ts';
import { printable } from '../engine/log.ts';
import { optionalPeer } from '../steps/optional-peer.ts';

// The SDK reads most of OpenTelemetry's variables itself, and leaves those that choose a package to the program.

const PROTOCOLS: Record<string, () => Promise<{ OTLPTraceExporter: new () => SpanExporter }>> = {
  'http/json': () => import('@opentelemetry/exporter-trace-otlp-http'),
  'http/protobuf': () => import('@opentelemetry/exporter-trace-otlp-proto'),
  grpc: optionalPeer({
    neededBy: 'OTLP over gRPC',
    install: '@opentelemetry/exporter-trace-otlp-grpc@0.223',
    load: (explain) => import('@opentelemetry/exporter-trace-otlp-grpc').catch(explain),
  }),
};

const b3 = (encoding: 'SINGLE_HEADER' | 'MULTI_HEADER') => async () => {
  const { B3InjectEncoding, B3Propagator } = await import('@opentelemetry/propagator-b3');
  return [new B3Propagator({ injectEncoding: B3InjectEncoding[encoding] })];
};

const PROPAGATORS: Record<string, () => Promise<TextMapPropagator[]>> = {
  tracecontext: async () => [new (await import('@opentelemetry/core')).W3CTraceContextPropagator()],
  baggage: async () => [new (await import('@opentelemetry/core')).W3CBaggagePropagator()],
  b3: b3('SINGLE_HEADER'),
  b3multi: b3('MULTI_HEADER'),
  none: () => Promise.resolve([]),
};

/**
 * The known values in a variable's list, or undefined if there are none. By the specification case does not count, an
 * empty variable is unset, and an unknown value gets a warning and is ignored.
 */
function choices(variable: string, known: string[]): string[] | undefined {
  const given = new Set((process.env[variable] ?? '').split(',').map((value) => value.trim().toLowerCase()));
  for (const value of given)
    if (value !== '' && !known.includes(value))
      console.error(
        printable(`${variable} has ${JSON.stringify(value)}, which is ignored. Known: ${known.join(', ')}`),
      );
  const chosen = [...given].filter((value) => known.includes(value));
  return chosen.length > 0 ? chosen : undefined;
}

function isExporting(): boolean {
  const { env } = process;
  if (env.OTEL_SDK_DISABLED?.trim().toLowerCase() === 'true') return false;
  const exporters = choices('OTEL_TRACES_EXPORTER', ['otlp', 'none']);
  if (exporters) return !exporters.includes('none');
  return Boolean(env.OTEL_EXPORTER_OTLP_ENDPOINT || env.OTEL_EXPORTER_OTLP_TRACES_ENDPOINT);
}

async function chosenExporter(): Promise<SpanExporter | undefined> {
  const [protocol] = choices('OTEL_EXPORTER_OTLP_TRACES_PROTOCOL', Object.keys(PROTOCOLS)) ??
    choices('OTEL_EXPORTER_OTLP_PROTOCOL', Object.keys(PROTOCOLS)) ?? ['http/json'];
  try {
    return new (await PROTOCOLS[protocol!]!()).OTLPTraceExporter();
  } catch (error) {
    // A tracing problem must not stop runs.
    console.error(printable(`No spans will be sent: ${messageOf(error)}`));
    return undefined;
  }
}

async function chosenPropagator(): Promise<TextMapPropagator> {
  const names = choices('OTEL_PROPAGATORS', Object.keys(PROPAGATORS)) ?? ['tracecontext', 'baggage'];
  const propagators = (await Promise.all(names.map((name) => PROPAGATORS[name]!()))).flat();
  return new (await import('@opentelemetry/core')).CompositePropagator({ propagators });
}

/**
 * Exports spans if OpenTelemetry's variables ask for that, and resolves with a function that flushes them. An SDK that
 * the user has registered first, with `node --import`, stays in place.
 */
export async function exportSpans(): Promise<(() => Promise<void>) | undefined> {
  const exporter = isExporting() && (await chosenExporter());
  if (!exporter) return undefined;
  const [{ BatchSpanProcessor, NodeTracerProvider }, resources, propagator] = await Promise.all([
    import('@opentelemetry/sdk-trace-node'),
    import('@opentelemetry/resources'),
    chosenPropagator(),
  ]);
  const provider = new NodeTracerProvider({
    resource: resources
      .resourceFromAttributes({ 'service.name': 'unwind' })
      .merge(resources.detectResources({ detectors: [resources.envDetector] })),
    spanProcessors: [new BatchSpanProcessor(exporter)],
  });
  provider.register({ propagator });
  return () => provider.shutdown().catch(() => console.error('The last spans could not be sent to the collector.'));
}
