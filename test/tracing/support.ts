// The two places where spans arrive: an SDK that is registered in this process, and a collector that speaks OTLP.
import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { context, propagation, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";

export const inSpan = (name, work) =>
  trace.getTracer("test").startActiveSpan(name, async (span) => {
    try {
      return await work(span.spanContext());
    } finally {
      span.end();
    }
  });

/** Registers the SDK, until it is disposed of. */
export function registerSdk() {
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  return {
    spans: () =>
      exporter.getFinishedSpans().map((span) => {
        const { name, kind, attributes, status, events } = span;
        return {
          ...span.spanContext(),
          parentSpanId: span.parentSpanContext?.spanId,
          name,
          kind,
          attributes,
          status,
          events,
        };
      }),
    [Symbol.dispose]() {
      for (const api of [trace, context, propagation]) api.disable();
    },
  };
}

const attributesOf = (list) => Object.fromEntries(list.map(({ key, value }) => [key, Object.values(value)[0]]));

/** With the `fault` "silent" it never answers, and with "cut" it drops each connection. */
export async function startCollector({ fault = undefined } = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push({ url: request.url, headers: request.headers, body: await buffer(request) });
    if (fault === "cut") response.destroy();
    else if (!fault) response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const spansIn = ({ resource, scopeSpans }) =>
    scopeSpans
      .flatMap(({ spans }) => spans)
      .map((span) => ({
        ...span,
        attributes: attributesOf(span.attributes),
        resource: attributesOf(resource.attributes),
      }));
  return {
    requests,
    env: {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${server.address().port}`,
      OTEL_EXPORTER_OTLP_PROTOCOL: "http/json",
    },
    spans: () => requests.flatMap(({ body }) => JSON.parse(body).resourceSpans.flatMap(spansIn)),
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}

/** The spans' names in the order of their ends, each below its parent. A span whose parent is not there is at the top. */
export function outline(spans) {
  const linesOf = (span) => {
    const outcome = span.attributes["error.type"] ?? span.attributes["offshoot.run.status"];
    const children = spans.filter(({ parentSpanId }) => parentSpanId === span.spanId);
    return [outcome ? `${span.name}: ${outcome}` : span.name, ...children.flatMap(linesOf).map((line) => `  ${line}`)];
  };
  return spans.filter((span) => !spans.some(({ spanId }) => spanId === span.parentSpanId)).flatMap(linesOf);
}

export const traceIdsOf = (spans) => [...new Set(spans.map(({ traceId }) => traceId))];

export const chat = "chat claude-sonnet-5-5";
