/**
 * Exports spans if OpenTelemetry's own variables name a collector. Resolves with the way to send the last of them.
 * An SDK that the user has registered first, with `node --import`, stays in place.
 */
export async function exportSpans(): Promise<(() => Promise<void>) | undefined> {
  const {
    OTEL_EXPORTER_OTLP_ENDPOINT: all,
    OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: traces,
    OTEL_SDK_DISABLED: off,
  } = process.env;
  if (!(all || traces) || off?.toLowerCase() === 'true') return undefined;
  const [{ BatchSpanProcessor, NodeTracerProvider }, { OTLPTraceExporter }, resources] = await Promise.all([
    import('@opentelemetry/sdk-trace-node'),
    import('@opentelemetry/exporter-trace-otlp-http'),
    import('@opentelemetry/resources'),
  ]);
  const provider = new NodeTracerProvider({
    resource: resources
      .resourceFromAttributes({ 'service.name': 'unwind' })
      .merge(resources.detectResources({ detectors: [resources.envDetector] })),
    spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
  });
  provider.register();
  return () => provider.shutdown().catch(() => console.error('The last spans could not be sent to the collector.'));
}
