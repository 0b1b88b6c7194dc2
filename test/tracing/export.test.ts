// What the command line and the server send to a collector.
import { join } from "node:path";
import { expect, test } from "vitest";
import { hang } from "../support/provider/index.ts";
import { serve } from "../support/server.ts";
import { bash, createWorld, textAt, until, writeFiles } from "../support/world.ts";
import { chat, outline, startCollector, traceIdsOf } from "./support.ts";

const [traceId, spanId] = ["4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"];
const traceparent = `00-${traceId}-${spanId}-01`;

test("a run that nobody traced keeps one trace across a kill, and commands do not get the collector's key", async () => {
  using collector = await startCollector();
  const env = { ...collector.env, OTEL_EXPORTER_OTLP_HEADERS: "x-key=quokka", OTEL_SERVICE_NAME: "mine" };
  await using world = await createWorld({ env });
  world.provider.reply(bash("env"), bash("sleep 600"), "Done.");
  const killed = world.start("run", "Go", "--name", "s", { env: { OTEL_BSP_SCHEDULE_DELAY: "10" } });
  await until(() => collector.spans().length === 3 && killed.stderr.concat(killed.stdout).includes("sleep 600"));
  await killed.kill();
  expect(await world.start("resume", "s").done).toMatchObject({ code: 0 });

  const spans = collector.spans();
  expect(outline(spans)).toEqual([
    ...[chat, "execute_tool bash", chat],
    ...["invoke_agent default: completed", "  execute_tool bash: interrupted", `  ${chat}`],
  ]);
  expect(traceIdsOf(spans)).toHaveLength(1);
  expect(spans[0].resource["service.name"]).toBe("mine");
  expect(collector.requests[0]).toMatchObject({ url: "/v1/traces", headers: { "x-key": "quokka" } });
  const [{ text }] = world.provider.requests.at(-1).results;
  expect([text.includes("OTEL_SERVICE_NAME"), text.includes("quokka")]).toEqual([true, false]);
});

test("the server joins a request's trace, ignores a malformed one, and exports an open run when it is stopped", async () => {
  using collector = await startCollector();
  await using world = await createWorld({ git: false });
  const server = await serve(world, { env: collector.env });
  const { id } = await server.client.sessions.create();
  const message = { type: "message", data: { content: "Go" } };
  const send = (headers) => server.request("POST", `/v1/sessions/${id}/events`, message, headers);
  world.provider.reply("One.", hang());
  await send({ traceparent: "00-nonsense" });
  await server.settled(id);
  await send({ traceparent, tracestate: "vendor=1" });
  await until(() => world.provider.requests.length === 2);
  expect(await server.process.kill("SIGTERM")).toMatchObject({ code: 0 });

  const spans = collector.spans();
  expect(outline(spans)).toEqual(["invoke_agent default: completed", `  ${chat}`, "invoke_agent default", `  ${chat}`]);
  const [first, second] = spans.filter(({ name }) => name !== chat);
  expect(first.parentSpanId).toBeUndefined();
  expect(second).toMatchObject({
    traceId,
    parentSpanId: spanId,
    traceState: "vendor=1",
    resource: { "service.name": "offshoot" },
  });
});

test("a collector that is silent or broken, or a wrong setting, costs only the traces", async () => {
  using silent = await startCollector({ fault: "silent" });
  using broken = await startCollector({ fault: "cut" });
  await using world = await createWorld();
  // A command that waited for the SDK's own time limits would outlast the test.
  const patient = { OTEL_EXPORTER_OTLP_TIMEOUT: "600000", OTEL_BSP_EXPORT_TIMEOUT: "600000" };
  const cases = [
    [{ ...silent.env, OTEL_EXPORTER_OTLP_PROTOCOL: undefined, TRACEPARENT: traceparent }, "could not be exported"],
    [broken.env, "could not be exported"],
    [{ ...silent.env, OTEL_EXPORTER_OTLP_PROTOCOL: "grpc" }, "neither http/protobuf nor http/json"],
    [{ OTEL_EXPORTER_OTLP_ENDPOINT: "no url" }, "is not a URL"],
  ];
  world.provider.reply(...cases.map(() => "Done."));
  await Promise.all(
    cases.map(async ([env, notice]) => {
      const { code, stdout, stderr } = await world.start("--json", "run", "Go", { env: { ...patient, ...env } }).done;
      expect([code, JSON.parse(stdout).text, stderr]).toEqual([0, "Done.", expect.stringContaining(notice)]);
    }),
  );
  expect(silent.requests).toMatchObject([{ headers: { "content-type": "application/x-protobuf" } }]);
  expect(silent.requests[0].body.includes(Buffer.from(traceId, "hex"))).toBe(true);
});

test("the SDK is loaded only for an endpoint", async () => {
  using collector = await startCollector();
  await using world = await createWorld();
  const [preload, loaded] = [join(world.root, "preload.cjs"), join(world.root, "loaded")];
  writeFiles(world.root, {
    "preload.cjs": `const { readFileSync, writeFileSync } = require("node:fs");
      const hasSdk = (file) => file !== __filename && readFileSync(file, "utf8").includes("BatchSpanProcessor");
      process.on("exit", () => writeFileSync(${JSON.stringify(loaded)}, String(Object.keys(require.cache).some(hasSdk))));`,
  });
  async function loadsSdk(env, ...args) {
    const options = { env: { ...env, NODE_OPTIONS: `--require ${preload}` } };
    expect(await world.start(...args, options).done).toMatchObject({ code: 0 });
    return textAt(loaded);
  }
  world.provider.reply("Done.");
  expect(await loadsSdk({}, "run", "Go")).toBe("false");
  expect(await loadsSdk({ ...collector.env, OTEL_SDK_DISABLED: "true" }, "--version")).toBe("false");
  expect(await loadsSdk(collector.env, "--version")).toBe("true");
});
