// biome-ignore-all lint/suspicious/noTemplateCurlyInString: that is how a server's settings name a variable
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { jsonSchemaOf } from "../../src/core/schema.ts";
import { Secrets } from "../../src/core/secrets/masking.ts";
import { argumentsOf } from "../../src/exec/processes/signals.ts";
import { createFetch } from "../../src/models/setup/fetch.ts";
import { connectMcp } from "../../src/tools/mcp/connect.ts";
import { maxResultAttachments, maxResultChars, outputOf } from "../../src/tools/mcp/result.ts";
import { mcpServerPath, startHttpServer, stdioServer } from "../support/mcp-server.ts";
import { textAt, until } from "../support/world.ts";

const secrets = Secrets.none;
const attach = async (name, bytes) => {
  if (bytes.toString("latin1", 1, 4) !== "PNG") throw new Error("It is not an image.");
  return { name, bytes: bytes.length };
};

async function connect(servers, { env = {}, signal = new AbortController().signal, fetchFor } = {}) {
  const cwd = realpathSync(mkdtempSync(join(tmpdir(), "offshoot-mcp-")));
  const notices = [];
  const notify = (text) => notices.push(text);
  const mcp = await connectMcp(servers, { cwd, env: { PATH: process.env.PATH, ...env }, signal, notify, fetchFor });
  const tool = (name) => mcp.tools.find((each) => each.name === name);
  const call = (name, args = {}, context = {}) =>
    tool(name).handler(args, { signal: new AbortController().signal, onOutput() {}, attach, secrets, ...context });
  return {
    ...{ mcp, cwd, notices, tool, call },
    text: async (name, args) => (await call(name, args)).text,
    async [Symbol.asyncDispose]() {
      await mcp[Symbol.asyncDispose]();
      rmSync(cwd, { recursive: true });
    },
  };
}

/** Starts a call that reports progress. `heard(n)` waits for its nth report, with no timer. */
function watch(world, name, context = {}) {
  const reports = new EventTarget();
  let count = 0;
  const onOutput = () => {
    count++;
    reports.dispatchEvent(new Event("report"));
  };
  const result = world.call(name, {}, { onOutput, ...context });
  const heard = async (wanted) => {
    while (count < wanted) await once(reports, "report");
  };
  return { result, heard };
}

const isRunning = async (pid) => (await argumentsOf(Number(pid))).includes(mcpServerPath);
const fakeTimeouts = () => vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] });
/** As under `npx`, the server is a child of the process that we start. */
const wrapped = (...flags) => ({
  command: "sh",
  args: ["-c", '"$@"; exit', "sh", process.execPath, mcpServerPath, ...flags],
});

afterEach(() => vi.useRealTimers());

describe.each([
  ["stdio", undefined],
  ["HTTP", []],
  ["HTTP before 2026", ["--legacy"]],
])("over %s", (_name, flags) => {
  test("tools are listed from every page, and work, fail, stop and die without harm", async () => {
    await using http = flags && (await startHttpServer(...flags));
    await using world = await connect({ s: http ? { url: http.url } : stdioServer() });
    expect(world.notices).toEqual([]);
    expect(world.mcp.instructions).toBe("# MCP servers\n\n## s\n\nEcho before you write.");
    expect(world.mcp.tools).toHaveLength(13);
    for (const { name } of world.mcp.tools) expect(name).toMatch(/^s__\w+$/);
    expect(jsonSchemaOf(world.tool("s__echo").schema).properties).toEqual({ text: { type: "string" } });
    expect([world.tool("s__echo").files, world.tool("s__write").files]).toEqual(["none", http ? "none" : "any"]);

    const pid = await world.text("s__pid");
    expect(await world.call("s__echo", { text: "héllo" })).toEqual({ text: "héllo" });
    expect(await world.call("s__fail")).toEqual({ text: "It went wrong.", isError: true });
    expect(await world.call("s__refuse")).toEqual({ text: "Not like that.", isError: true });
    expect((await world.call("s__image")).attachments).toEqual([{ name: "image-1", bytes: 70 }]);
    const renamed = world.mcp.tools.find(({ name }) => name.startsWith("s__reply_with")).name;
    expect(await world.text(renamed, { content: [], structuredContent: { n: 1 } })).toBe('{"n":1}');

    const stop = new AbortController();
    const hanging = watch(world, "s__hang", { signal: stop.signal });
    await hanging.heard(1);
    stop.abort(new Error("Stopped."));
    await expect(hanging.result).rejects.toThrow("Stopped.");
    // A server of the older kind that keeps no sessions cannot tell which call a cancellation is for.
    if (!flags?.length) await until(async () => (await world.text("s__cancelled")) === "1");
    expect(await world.text("s__pid")).toBe(pid);

    const death = await world.call("s__die");
    expect(death).toMatchObject({ isError: true, text: expect.stringContaining("none, some or all of its work") });
    if (http) {
      expect(death.text).toContain("the connection was lost");
      expect(await world.text("s__pid")).toMatch(/could not be reached: .*\n\nThis call was not made/);
    } else {
      expect(death.text).toContain("it exited with code 3. The last that it printed:\nOut of cheese.");
      const [one, other] = await Promise.all([world.text("s__pid"), world.text("s__pid")]);
      expect(one).toMatch(/^\d+$/);
      expect([one === pid, one === other]).toEqual([false, true]);
    }
  });
});

test("progress extends a call, silence ends it and its server, and the next call starts another", async () => {
  await using world = await connect({ s: stdioServer() });
  const pid = Number(await world.text("s__pid"));
  fakeTimeouts();
  const slow = watch(world, "s__slow");
  for (const reports of [1, 2, 3]) {
    await slow.heard(reports);
    vi.advanceTimersByTime(59_000);
    process.kill(pid, "SIGUSR2");
  }
  await slow.heard(4);
  vi.advanceTimersByTime(60_000);
  vi.useRealTimers();
  expect(await slow.result).toMatchObject({ isError: true, text: expect.stringContaining("no answer in 60 seconds") });
  expect(await isRunning(pid)).toBe(false);
  expect(await world.text("s__echo", { text: "back" })).toBe("back");
});

test("a program runs in the folder, and gets its own variables but not our secrets", async () => {
  const env = { ANTHROPIC_API_KEY: "secret", GIT_DIR: "/elsewhere", MINE: "mine" };
  await using world = await connect({ s: { ...stdioServer(), env: { GIVEN: "${MINE}/${NONE:-else}" } } }, { env });
  const seen = await Promise.all([...Object.keys(env), "GIVEN"].map((name) => world.text("s__env", { name })));
  expect(seen).toEqual(["unset", "unset", "mine", "mine/else"]);
  await world.call("s__write", { path: "made", content: "here" });
  expect(textAt(world.cwd, "made")).toBe("here");
});

test("each server that cannot be reached costs a notice, and the others work", async () => {
  const fetchFor = vi.fn(() => createFetch(undefined));
  await using http = await startHttpServer();
  await using world = await connect(
    {
      missing: { command: "no-such-program --flag" },
      crashes: { command: "sh", args: ["-c", "echo Bad token ${TOKEN} >&2; exit 2"] },
      mute: { ...stdioServer("--mute"), timeout: 0.05 },
      unset: { url: http.url, headers: { key: "${NONE}" } },
      ours: { url: http.url, headers: { key: "${OPENAI_API_KEY}" } },
      refuses: { url: http.url, headers: { authorization: "wrong" } },
      typo: { url: "localhost/mcp" },
      good: { url: "${ADDRESS}", headers: { authorization: "Bearer ${TOKEN}" } },
    },
    { env: { TOKEN: "a-long-token", OPENAI_API_KEY: "secret", ADDRESS: http.url }, fetchFor },
  );
  expect(world.notices.map((text) => text.replace(/^The MCP server | could not be reached/g, "")).sort()).toEqual([
    "'crashes': it exited with code 2. The last that it printed:\nBad token ${TOKEN}",
    "'missing': there is no program 'no-such-program --flag'. Give the program alone as 'command', and the rest as 'args'.",
    "'mute': it gave no answer in 0.05 seconds.",
    "'ours': its settings use ${OPENAI_API_KEY}, which Offshoot keeps to itself. Set a variable of another name.",
    "'refuses': it answered HTTP 401 Unauthorized. Check the credentials in its 'headers'.",
    "'typo': its 'url' is not an http or https address.",
    "'unset': its settings use ${NONE}, which is not set.",
  ]);
  expect(world.mcp.instructions).toContain("## mute\n\nThis server could not be reached");
  expect(await world.text("good__header", { name: "authorization" })).toBe("Bearer a-long-token");
  expect(fetchFor).toHaveBeenCalledWith(new URL(http.url));
});

test("a stop ends the wait for a server that is starting, with no notice", async () => {
  await using world = await connect(
    { s: { ...stdioServer("--mute"), timeout: 3600 } },
    { signal: AbortSignal.timeout(100) },
  );
  expect([world.mcp.tools, world.notices]).toEqual([[], []]);
});

test("disposal ends a wrapper's child that ignores SIGTERM, and no later call starts it again", async () => {
  await using world = await connect({ s: wrapped("--stubborn") });
  const pid = await world.text("s__pid");
  expect(await isRunning(pid)).toBe(true);
  await world.mcp[Symbol.asyncDispose]();
  expect(await isRunning(pid)).toBe(false);
  expect(await world.text("s__pid")).toContain("it has been shut down");
});

test("a server that was called is given time to leave, and one that was not is not waited for", async () => {
  await using world = await connect({ used: stdioServer("--lingers", "--tidy"), unused: stdioServer("--lingers") });
  await world.call("used__echo");
  // With the clock stopped, a wait for `unused` would never end.
  vi.useFakeTimers({ toFake: ["performance"] });
  await world.mcp[Symbol.asyncDispose]();
  expect(textAt(world.cwd, "tidied")).toBe("");
});

test("nothing is left when we are killed", async () => {
  const script = `
    const { connectMcp } = await import(${JSON.stringify(new URL("../../dist/tools/mcp/connect.js", import.meta.url))});
    const { signal } = new AbortController();
    const { tools } = await connectMcp(${JSON.stringify({ s: wrapped("--stubborn") })}, { cwd: "/", env: process.env, signal });
    console.log((await tools.find(({ name }) => name === "s__pid").handler({}, { signal, secrets: { mask: String } })).text);`;
  const options = { env: { PATH: process.env.PATH }, stdio: ["ignore", "pipe", "inherit"] };
  const holder = spawn(process.execPath, ["--input-type=module", "--eval", script], options);
  const pid = String(await once(holder.stdout, "data"));
  const ran = await isRunning(pid);
  holder.kill("SIGKILL");
  expect(ran).toBe(true);
  await until(async () => !(await isRunning(pid)));
});

describe("a result", () => {
  const output = (...content) => outputOf({ content }, { attach, secrets });

  test("tells of each kind of content, and of what was left out", async () => {
    const { text } = await output(
      { type: "text", text: "a\0b\ud800" },
      { type: "image", mimeType: "image/png", data: btoa("junk") },
      { type: "audio", mimeType: "audio/wav", data: "" },
      { type: "resource", resource: { uri: "x://note", text: "Noted" } },
      { type: "resource", resource: { uri: "x://rows", mimeType: "text/csv", blob: btoa("1,2") } },
      { type: "resource", resource: { uri: "x://dir/plot.png", blob: btoa(".PNG") } },
      { type: "resource_link", name: "Guide", uri: "x://guide", description: "How to" },
    );
    expect(text.split("\n\n")).toEqual([
      "a␀b\ufffd",
      "[image-2 was left out: It is not an image.]",
      "[Audio (audio/wav) was left out: only images and PDFs can be attached.]",
      "[Resource x://note]\nNoted",
      "[Resource x://rows]\n1,2",
      "[plot.png is attached.]",
      "[Link: Guide, at x://guide] How to",
    ]);
    expect(await output()).toEqual({ text: "(No output.)" });
  });

  test.each([
    ["Found 2.", { rows: [1, 2] }, 'Found 2.\n\n{"rows":[1,2]}'],
    ['{ "b": 2, "a": 1 }', { a: 1, b: 2 }, '{ "b": 2, "a": 1 }'],
    ["plain", { result: "plain" }, "plain"],
    ['{"a":1}', { a: 1, b: 2 }, '{"a":1}\n\n{"a":1,"b":2}'],
  ])("has its structured content beside %j, unless that repeats it", async (text, structuredContent, expected) => {
    const result = { content: [{ type: "text", text }], structuredContent };
    expect((await outputOf(result, { attach, secrets })).text).toBe(expected);
  });

  test("is bounded", async () => {
    const { text } = await output({ type: "text", text: "x".repeat(1e6) });
    expect(text.slice(maxResultChars)).toBe(
      "\n\n[Cut short: the result had 1,000,000 characters. Ask the tool for less at a time.]",
    );
    const { attachments } = await output(...Array(30).fill({ type: "image", data: btoa(".PNG") }));
    expect(attachments).toHaveLength(maxResultAttachments);
  });
});
