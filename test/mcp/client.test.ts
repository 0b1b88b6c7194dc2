import { expect, test } from "vitest";
import { agent, createBench, lastResult } from "../library/files-bench.ts";
import { stdioServer } from "../support/mcp-server.ts";
import { call, calls } from "../support/provider/index.ts";
import { startRemoteServer } from "../support/remote-mcp.ts";

const withServer = (server, more = {}) => createBench([agent("coder", { mcp: { m: server }, ...more })]);
const toolsIn = (request) => request.tools.map(({ name }) => name);
const named = (request, start) => toolsIn(request).find((name) => name.startsWith(start));

test.each([
  ["before 2026", []],
  ["of 2026 only", ["--modern"]],
])("with a program %s, a bad tool costs only itself, and a new one comes with its approval", async (_, flags) => {
  await using bench = await withServer(stdioServer("--changing", ...flags), { approve: ["m__admin.delete"] });
  const data = { content: [{ type: "text", text: "Found 1." }], structuredContent: { rows: [7] } };
  bench.script({
    coder: [
      (request) => calls(call(named(request, "m__reply"), data), call("m__unlock")),
      (request) => call(named(request, "m__admin_delete")),
    ],
  });
  const { question } = await (await bench.compose({})).prompt("Go");
  const [before, after] = bench.provider.requests;
  expect(toolsIn(before)).toEqual(expect.arrayContaining(["m__echo", "m__sloppy", "m__unlock"]));
  expect(toolsIn(before).join()).not.toMatch(/m__(bare|list|typo|old|admin)/);
  expect(bench.notices.filter((text) => text.includes("is used without"))).toHaveLength(6);
  expect(bench.notices).toContain(
    "The MCP server 'm' is used without the tool 'bare', whose 'inputSchema' is not valid.",
  );
  expect(after.results.map(({ text }) => text)).toEqual(['Found 1.\n\n{"rows":[7]}', "Unlocked."]);
  expect(toolsIn(after)).not.toContain("m__unlock");
  expect(question).toMatchObject({ wants: "approval", tool: named(after, "m__admin_delete") });
});

test("`approve` holds for a tool that was renamed for the provider, and a name that fits no tool is reported", async () => {
  const mcp = { m: stdioServer(), gone: { command: "no-such-program" } };
  await using bench = await withServer(undefined, { mcp, approve: ["m__reply.with", "m__ecco", "gone__x", "bash"] });
  const reply = { content: [{ type: "text", text: "Ran." }] };
  bench.script({ coder: [(request) => call(named(request, "m__reply_with_"), reply), "Done."] });
  const session = await bench.compose({});
  expect((await session.prompt("Go")).status).toBe("waiting");
  expect(bench.notices.filter((text) => text.includes("'approve'"))).toEqual([
    "'m__ecco' is under the agent's 'approve', but is none of its tools. Did you mean 'm__echo'?",
  ]);
  await session.approve();
  expect(lastResult(bench.provider.requests[1]).text).toBe("Ran.");
});

test("calls that meet an ended session are sent again, and once only", async () => {
  using server = await startRemoteServer();
  await using bench = await withServer({ url: server.url });
  const after = (change, reply) => () => {
    Object.assign(server, change).sessions.clear();
    return reply;
  };
  const whoami = call("m__whoami");
  bench.script({
    coder: [
      after({}, calls(whoami, whoami)),
      after({ endedStatus: 400 }, whoami),
      after({ forgets: true }, whoami),
      "Done.",
    ],
  });
  await (await bench.compose({})).prompt("Go");
  expect(bench.provider.requests.at(-1).results.map(({ text }) => text)).toEqual([
    ...Array(3).fill("You are null"),
    expect.stringContaining("This call was not made."),
  ]);
  expect(server.calls).toHaveLength(3);
});
