import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { endless } from "../runs/support.ts";
import { startHttpServer, stdioServer } from "../support/mcp-server.ts";
import { call } from "../support/provider/index.ts";
import { bash, textAt, until } from "../support/world.ts";
import { agent, changedIn, createBench, lastResult } from "./files-bench.ts";

const withServer = (server, more = {}, options = {}) =>
  createBench([agent("coder", { mcp: { srv: server }, ...more })], options);

const results = (bench) => bench.provider.requests.at(-1).results;

function isAlive({ text }) {
  expect(text).toMatch(/^\d+$/);
  try {
    return process.kill(Number(text), 0);
  } catch {
    return false;
  }
}

test("a stdio server works in the sandbox, its changes are checkpointed, and it ends with the run", async () => {
  await using bench = await withServer(stdioServer());
  const session = await bench.create({ sandboxShutdown: "destroy" });
  await bench.run(session, "Go", call("srv__pid"), call("srv__write", { path: "b", content: "1\n" }));
  expect(bench.provider.requests[0].system).toContain("Echo before you write.");
  expect(isAlive(results(bench)[0])).toBe(false);
  const entry = (await session.entries()).find(({ tool }) => tool === "srv__write");
  expect(entry.changed).toEqual(["b"]);
  expect(await changedIn(session, { at: entry.seq })).toEqual(["b"]);
  expect(await changedIn(session, { at: entry.seq - 1 })).toEqual([]);
});

test("an HTTP server serves a session with no files, and a variable in its headers is filled in", async () => {
  await using server = await startHttpServer();
  // biome-ignore lint/suspicious/noTemplateCurlyInString: this is how a server's settings name a variable
  const headers = { "x-team": "${TEAM}" };
  await using bench = await withServer({ url: server.url, headers }, {}, { env: { TEAM: "blue" } });
  await bench.run(await bench.compose({}), "Go", call("srv__header", { name: "x-team" }), call("srv__image"));
  expect(results(bench)[0].text).toBe("blue");
  expect(bench.provider.requests.at(-1).images).toHaveLength(1);
});

test("a server that dies costs an error result, and is started again", async () => {
  await using bench = await withServer(stdioServer());
  const { status } = await bench.run(await bench.create(), "Go", call("srv__die"), call("srv__echo", { text: "back" }));
  expect(status).toBe("completed");
  expect(results(bench)).toMatchObject([{ isError: true }, { text: "back" }]);
});

test("a call that hangs costs an error result", async () => {
  await using server = await startHttpServer();
  // The limit covers connecting too, so none is both quick and safe. This one is long, and its ticks are fired by hand.
  await using bench = await withServer({ url: server.url, timeout: 777 });
  using timers = vi.spyOn(globalThis, "setTimeout");
  const session = await bench.compose({});
  const events = session.events();
  const running = bench.run(session, "Go", call("srv__hang"));
  for await (const { type } of events) if (type === "tool_output") break;
  const ticking = timers.mock.calls.flatMap(([, ms], index) => (ms === 250 ? index : []));
  // The call has two limits: on its silence, and a longer one on its whole time.
  for (let index of ticking.slice(-2)) {
    for (let left = 777_000; left > 0; left -= 250) {
      clearTimeout(timers.mock.results[index].value);
      timers.mock.calls[index][0]();
      index = timers.mock.calls.length - 1;
      if (timers.mock.calls[index][1] !== 250) break;
    }
  }
  expect((await running).status).toBe("completed");
  expect(results(bench)).toMatchObject([{ isError: true, text: expect.stringContaining("no answer in 777 seconds") }]);
});

test("a server that cannot start, or never answers, costs a notice", async () => {
  const mcp = { missing: { command: "no-such-program" }, mute: { ...stdioServer("--mute"), timeout: 0.2 } };
  await using bench = await createBench([agent("coder", { mcp })]);
  expect((await bench.run(await bench.create(), "Go")).status).toBe("completed");
  expect(bench.notices).toHaveLength(2);
  expect(bench.provider.requests[0].system).toContain("This server could not be reached");
});

test.each([
  ["srv__write", 1],
  ["srv", 2],
])("approve: [%s] waits %i times, with no server left running", async (name, times) => {
  await using bench = await withServer(stdioServer(), { approve: [name] });
  const session = await bench.create();
  let result = await bench.run(session, "Go", call("srv__pid"), call("srv__write", { path: "b", content: "1\n" }));
  if (times === 2) result = await session.approve();
  expect(result.question).toMatchObject({ tool: "srv__write", wants: "approval" });
  expect(isAlive(results(bench)[0])).toBe(false);
  expect(await changedIn(session)).toEqual([]);
  expect((await session.approve()).status).toBe("completed");
  expect(await changedIn(session)).toEqual(["b"]);
});

test("an agent file's servers work from the command line, and a kill leaves none behind", async () => {
  await using server = await startHttpServer();
  await using bench = await createBench([]);
  bench.agentFile("coder", { mcp: { near: stdioServer("--stubborn"), far: { url: server.url } } });
  const sleeper = endless();
  bench.provider.reply(call("near__pid"), call("far__echo", { text: "far" }), bash(sleeper.command));
  const holder = bench.start("run", "Go", "--agent", "coder");
  await until(sleeper.isAlive);
  const [pid, echo] = results(bench);
  expect([isAlive(pid), echo.text]).toEqual([true, "far"]);
  await holder.kill();
  await until(() => !isAlive(pid));
});

test("a repository's agent starts no server until it is trusted, not even as a subagent", async () => {
  await using bench = await createBench([]);
  const marker = join(bench.root, "started");
  const { command, args } = stdioServer();
  const srv = { command: "sh", args: ["-c", 'echo > "$0"; exec "$@"', marker, command, ...args] };
  for (const name of ["default", "theirs"]) bench.agentFile(name, { mcp: { srv } }, join(bench.repo, ".offshoot"));
  bench.agentFile("lead", { subagents: ["theirs"] });
  bench.commit({});
  for (const name of ["theirs", "lead"]) await expect(bench.create({ agent: name })).rejects.toThrow(/trust/);
  await bench.run(await bench.create(), "Go");
  expect(textAt(marker)).toBeUndefined();

  await bench.library.trust(bench.repo);
  await bench.run(await bench.create(), "Go", call("srv__echo", { text: "here" }));
  expect([textAt(marker), lastResult(bench.provider.requests.at(-1)).text]).toEqual(["\n", "here"]);
});
