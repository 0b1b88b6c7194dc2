import { expect, test } from "vitest";
import { failureFor, OffshootError, toFailure } from "../../src/core/errors.ts";
import { action, option, phrase } from "../../src/core/hints/phrase.ts";
import { open } from "../../src/index.ts";
import { libraryWording } from "../../src/library/hints.ts";
import { mcpWording } from "../../src/mcp/hints.ts";
import { hasTerminal, keys, openChat } from "../chat/terminal.ts";
import { createMcpWorld } from "../mcp/support.ts";
import { httpError } from "../support/provider/index.ts";
import { serveInProcess } from "../support/server.ts";
import { createWorld, writeFiles } from "../support/world.ts";

const inLibrary = { wording: libraryWording };

/** Gives a function that makes requests as the board does. */
const signIn = (server) => (method, path, body?) =>
  server.request(method, path, body, { authorization: "", "offshoot-board-token": server.token });

test("each surface words a refusal's next step in its own terms", async () => {
  await using world = await createMcpWorld();
  await using server = await serveInProcess(world);
  const mcp = await world.serve();
  await mcp.ok("write", { path: "b", content: "1\n" });
  const { name } = mcp;
  const fork = ["POST", `/v1/sessions/${name}/fork`, { at: 99 }];

  expect({
    cli: (await world.json("fork", name, "--at", 99, { exit: 2 })).error,
    library: await (await world.session(mcp)).fork({ at: 99 }).catch((error) => error.hint),
    http: (await server.request(...fork)).json.error.hint,
    board: (await signIn(server)(...fork)).json.error.hint,
    mcp: (await mcp.refused("fork", { at: 99 })).split("\n")[1],
  }).toEqual({
    cli: { code: "not_found", message: expect.stringContaining("99"), hint: `List them with 'offshoot show ${name}'.` },
    library: "List them with session.entries().",
    http: `List them with GET /v1/sessions/${name}/entries.`,
    board: "List them with the “Chat” tab.",
    mcp: "List them with the log tool.",
  });
});

test.runIf(hasTerminal)("the chat names its slash command", async () => {
  await using world = await createWorld();
  await using chat = openChat(world);
  await chat.rests();
  chat.type("/rewind undo");
  await chat.sees("/rewind undo");
  chat.type(keys.enter);
  await chat.sees("Go back with /rewind.");
});

test("a notice is worded for its caller, and a stored failure for whoever reads it", async () => {
  await using world = await createMcpWorld();
  await using server = await serveInProcess(world);
  writeFiles(world.repo, { a: "uncommitted\n" });
  const notices = [];
  await using offshoot = await open({ env: world.env, onNotice: (text) => notices.push(text) });
  const session = await offshoot.createSession({ repo: world.repo, name: "s" });
  expect(notices).toEqual([expect.stringContaining("{ withChanges: true } brings them along.")]);
  const { json } = await server.request("POST", "/v1/sessions", { workspace: world.repo });
  expect(json.warnings).toEqual([expect.stringContaining('"with_changes": true brings them along.')]);

  const naming = (words) => ({
    code: "model_failed",
    message: expect.any(String),
    hint: expect.stringContaining(words),
  });
  world.provider.reply(httpError(400, "No"));
  expect((await session.prompt("Try")).error).toEqual(naming("go back with session.rewind({ to })."));
  expect((await session.entries()).at(-1).error).toEqual(naming("session.rewind({ to })"));
  expect((await world.entries("s")).at(-1).error).toEqual(naming("go back with 'offshoot rewind'."));
  const overHttp = naming("go back with POST /v1/sessions/{id}/rewind");
  expect((await server.request("GET", "/v1/sessions/s")).json.last_task_error).toEqual(overHttp);
  expect((await server.request("GET", "/v1/sessions/s/entries")).json.entries.at(-1).error).toEqual(overHttp);
  expect((await signIn(server)("GET", "/v1/sessions/s")).json.last_task_error).toEqual(naming("“Rewind”"));
});

test("a failure that was stored as text, or with an action of another version, shows as it was stored", () => {
  const stored = { code: "busy", message: "It is running.", hint: "End it with 'offshoot stop s'." };
  expect(failureFor(inLibrary, stored)).toEqual(stored);
  expect(failureFor(inLibrary, { ...stored, parts: { hint: [{ do: "halt", with: ["s"] }] } })).toEqual(stored);
});

test("text that looks like an action stays text, also once it has been stored", () => {
  const text = `'offshoot stop s' --here ${JSON.stringify(action("gc").parts[0])}`;
  const error = new OffshootError("refused", text, phrase`Move ${text}, or leave out ${option("here")}.`);
  expect(failureFor(inLibrary, JSON.parse(JSON.stringify(toFailure(error))))).toEqual({
    code: "refused",
    message: text,
    hint: `Move ${text}, or leave out { here: true }.`,
  });
});

test("a surface that cannot take a step itself is given the command", () => {
  const hint = phrase`Use ${action("diff", "s")}, ${action("diff", "other")} or ${option("noVerify")}.`;
  expect(hint.wordedFor({ wording: mcpWording("s") })).toBe(
    "Use the diff tool, 'offshoot diff other' or 'offshoot merge --no-verify'.",
  );
});

test("the user's own exec is not taken for an MCP client's bash tool", () => {
  expect(action("exec").wordedFor({ wording: mcpWording("s") })).toBe("'offshoot exec'");
});
