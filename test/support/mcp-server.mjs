// A real MCP server, made with the SDK. As a program it speaks over stdio; `--http` makes it listen on loopback and
// print its address. `--stubborn` makes it ignore SIGTERM and the end of its input, and `--mute` never answer.
// `--lingers` makes it stay after the end of its input; with `--tidy` it then takes a moment to write a file and leave.
// With `--modern` it speaks only the revision of 2026, and with `--changing` it lists bad tools, and changes its list.
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { createMcpHandler, legacyStatelessFallback, ProtocolError, Server } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";

const has = (flag) => process.argv.includes(flag);
const text = (value) => ({ content: [{ type: "text", text: String(value) }] });
const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
const pageSize = 4;
let cancelled = 0;

const report = ({ mcpReq }, message, progress = 1) =>
  mcpReq.notify({
    method: "notifications/progress",
    params: { progressToken: mcpReq._meta.progressToken, progress, message },
  });

const tools = {
  echo: { readOnly: true, takes: ["text"], run: (args) => text(args.text) },
  write: {
    takes: ["path", "content"],
    run({ path, content }) {
      writeFileSync(path, content);
      return text(`Wrote ${path}`);
    },
  },
  pid: { readOnly: true, run: () => text(process.pid) },
  env: { readOnly: true, takes: ["name"], run: ({ name }) => text(process.env[name] ?? "unset") },
  header: { takes: ["name"], run: ({ name }, { http }) => text(http.req.headers.get(name)) },
  image: { readOnly: true, run: () => ({ content: [{ type: "image", mimeType: "image/png", data: png }] }) },
  "reply.with": { run: (result) => result },
  fail: { run: () => ({ ...text("It went wrong."), isError: true }) },
  refuse: {
    run() {
      throw new ProtocolError(-32602, "Not like that.");
    },
  },
  die: {
    async run(_, context) {
      await report(context, "dying");
      setTimeout(() => process.stderr.write("Out of cheese.\n", () => process.exit(3)), 20);
      return new Promise(() => {});
    },
  },
  hang: {
    async run(_, context) {
      context.mcpReq.signal.addEventListener("abort", () => cancelled++);
      await report(context, "hanging");
      return new Promise(() => {});
    },
  },
  cancelled: { readOnly: true, run: () => text(cancelled) },
  /** Reports progress on each SIGUSR2, so that a test decides when. It never finishes. */
  slow: {
    async run(_, context) {
      let step = 1;
      process.on("SIGUSR2", () => report(context, "working", ++step));
      await report(context, "working");
      return new Promise(() => {});
    },
  },
};

const object = (more) => ({ type: "object", ...more });
const oddTools = [
  null,
  { inputSchema: object() },
  { name: "bare" },
  { name: "list", inputSchema: { type: "array" } },
  { name: "typo", inputSchema: object({ properties: { a: { type: "str" } } }) },
  { name: "old", inputSchema: object({ properties: { a: { type: "string", required: true } } }) },
  { name: "sloppy", description: null, inputSchema: object(), outputSchema: 5, annotations: { readOnlyHint: "yes" } },
];
let announce;
if (has("--changing")) {
  tools.unlock = {
    async run() {
      delete tools.unlock;
      tools["admin.delete"] = { run: () => text("Deleted.") };
      await announce();
      return text("Unlocked.");
    },
  };
}

function makeServer() {
  const options = {
    capabilities: { tools: { listChanged: has("--changing") } },
    instructions: "Echo before you write.",
  };
  const server = new Server({ name: "test", version: "1.0.0" }, options);
  announce = () => server.sendToolListChanged();
  const list = () =>
    Object.entries(tools).map(([name, { readOnly, takes = [] }]) => ({
      name,
      description: `The ${name} tool.`,
      inputSchema: { type: "object", properties: Object.fromEntries(takes.map((key) => [key, { type: "string" }])) },
      annotations: { readOnlyHint: readOnly },
    }));
  server.setRequestHandler("tools/list", ({ params }) => {
    const listed = [...(has("--changing") ? oddTools : []), ...list()];
    const end = Number(params?.cursor ?? 0) + pageSize;
    return { tools: listed.slice(end - pageSize, end), nextCursor: end < listed.length ? String(end) : undefined };
  });
  server.setRequestHandler("tools/call", ({ params }, context) => tools[params.name].run(params.arguments, context));
  return server;
}

/** With `--legacy` it knows only the revisions before 2026, as most servers do. */
function listen() {
  const handle = has("--legacy") ? legacyStatelessFallback(makeServer) : createMcpHandler(makeServer).fetch;
  const http = createServer(async (request, response) => {
    const { method, headers } = request;
    if (headers.authorization === "wrong") return response.writeHead(401).end();
    const left = new AbortController();
    response.on("close", () => left.abort());
    const body = method === "POST" ? Buffer.concat(await request.toArray()) : undefined;
    const answer = await handle(
      new Request(`http://${headers.host}${request.url}`, { method, headers, body, signal: left.signal }),
    );
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).flushHeaders();
    await pipeline(answer.body ? Readable.fromWeb(answer.body) : [], response).catch(() => {});
  });
  http.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
  process.stdin.on("end", () => process.exit()).resume();
}

if (has("--stubborn")) process.on("SIGTERM", () => {});
if (has("--stubborn") || has("--mute") || has("--lingers")) setInterval(() => {}, 1000);
if (has("--tidy")) process.stdin.on("end", () => setTimeout(() => process.exit(writeFileSync("tidied", "")), 100));
if (has("--http")) listen();
else if (!has("--mute")) {
  console.log('Starting up\n{"level":"info"}'); // Real servers log to stdout too.
  serveStdio(makeServer, { legacy: has("--modern") ? "reject" : "serve" });
}
