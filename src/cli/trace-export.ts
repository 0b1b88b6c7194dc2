// Registers an OpenTelemetry SDK that exports over OTLP. Only the bundle has it, and loads it only for an endpoint.
import { setTimeout as sleep } from "node:timers/promises";
import { OTLPTraceExporter as JsonExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { OTLPTraceExporter as ProtobufExporter } from "@opentelemetry/exporter-trace-otlp-proto";
import { defaultResource, detectResources, envDetector, resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider, type Span, type SpanProcessor } from "@opentelemetry/sdk-trace-node";
import { messageOf, systemCode } from "../core/errors.ts";
import { version } from "../package.ts";

const exporters = new Map([
  ["http/protobuf", ProtobufExporter],
  ["http/json", JsonExporter],
]);

/** How long a process that is done waits for its collector. */
const flushMs = 2000;

export interface TraceExport {
  /** Sends what is left. Never rejects. False means that it failed, and a request may still keep the process alive. */
  flush(): Promise<boolean>;
}

/** A wrong setting costs the traces and not the command. The SDK reads the other `OTEL_` variables itself. */
export function startTraceExport(endpoint: string, notify: (text: string) => void): TraceExport | undefined {
  const { OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: forTraces, OTEL_EXPORTER_OTLP_PROTOCOL: forAll } = process.env;
  const Exporter = exporters.get(forTraces || forAll || "http/protobuf");
  const refuse = (why: string) => void notify(`No traces are exported, because ${why}.`);
  if (!Exporter) return refuse("OTEL_EXPORTER_OTLP_PROTOCOL is neither http/protobuf nor http/json");
  // Given such a value, the SDK would send to its default address.
  if (!/^https?:\/\//i.test(endpoint) || !URL.canParse(endpoint))
    return refuse("OTEL_EXPORTER_OTLP_ENDPOINT is not a URL such as http://localhost:4318");

  const service = resourceFromAttributes({ "service.name": "offshoot", "service.version": version });
  const provider = new NodeTracerProvider({
    resource: defaultResource()
      .merge(service)
      .merge(detectResources({ detectors: [envDetector] })),
    spanProcessors: [endingOpenSpans(), new BatchSpanProcessor(new Exporter())],
  });
  provider.register();

  async function flush(): Promise<boolean> {
    const failure = await Promise.race([
      provider.shutdown().catch((error: unknown) => systemCode(error) ?? messageOf(error)),
      sleep(flushMs, "no answer", { ref: false }),
    ]);
    if (failure === undefined) return true;
    notify(`The last traces could not be exported (${failure}). Check OTEL_EXPORTER_OTLP_ENDPOINT.`);
    return false;
  }
  return { flush };
}

/** A server leaves its runs to the next one. Their spans would never end, and the children would have no parent. */
function endingOpenSpans(): SpanProcessor {
  const open = new Map<object, Span>();
  return {
    onStart: (span) => void open.set(span, span),
    onEnd: (span) => void open.delete(span),
    async forceFlush() {},
    async shutdown() {
      for (const span of open.values()) span.setAttribute("offshoot.cancelled", true).end();
    },
  };
}
