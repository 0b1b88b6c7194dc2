// Each surface names the local paths that changed, apart from the work files. The board's test is with the board's others.
import { expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { hasTerminal, keys, openChat } from "../chat/terminal.ts";
import { createMcpWorld } from "../mcp/support.ts";
import { serveInProcess } from "../support/server.ts";
import { createWorld, write } from "../support/world.ts";

const files = { a: "0\n", ".gitignore": ".env\n" };
const writes = [write("a", "1\n"), write(".env", "PORT=1\n")];

test("on the command line, a run, show and a rewind name them", async () => {
  await using world = await createWorld({ files });
  world.provider.reply(...writes, "Done.");
  const { stdout } = await world.offshoot("run", "go", "--name", "s");
  expect(stdout).toContain("1 file and 1 local path changed");
  expect((await world.offshoot("show", "s")).stdout).toMatch(/changed a\n.*changed local: \.env\n/s);

  const preview = await world.offshoot("rewind", "s", "--to", 1, "--dry-run");
  expect(preview.stdout).toMatch(/change 1 file and 1 local path:\n +a\n +local: \.env\n/);
  expect(await world.json("rewind", "s", "--to", 3)).toMatchObject({ changed: [], changedLocal: [".env"] });
});

test("the library and the server give them on each entry, and in a rewind's result", async () => {
  await using world = await createWorld({ files });
  const { session } = await world.begin("s", "go", ...writes);
  const lists = [[], [], [], [], [".env"], []];

  await using offshoot = await open({ env: world.env });
  const handle = await offshoot.getSession("s");
  expect((await handle.entries()).map(({ changedLocal }) => changedLocal)).toEqual(lists);
  expect(await handle.rewind({ to: 1, dryRun: true })).toMatchObject({ changed: ["a"], changedLocal: [".env"] });

  await using server = await serveInProcess(world);
  const { sessions } = server.client;
  expect((await sessions.entries(session.id)).entries.map(({ changed_local }) => changed_local)).toEqual(lists);
  expect(await sessions.rewind(session.id, { to: 1 })).toMatchObject({ changed: ["a"], changed_local: [".env"] });
});

test("over MCP, the log and a rewind name them", async () => {
  await using world = await createMcpWorld({ files });
  const server = await world.serve();
  await server.ok("label", { text: "start" });
  await server.ok("write", { path: "a", content: "1\n" });
  await server.ok("write", { path: ".env", content: "PORT=1\n" });
  expect(await server.ok("log")).toContain("changed local: .env");
  expect(await server.ok("rewind", { to: "start" })).toContain("That changed a; local: .env.");
});

test.skipIf(!hasTerminal)("the chat names them under a call, and before a rewind", async () => {
  await using world = await createWorld({ files });
  world.provider.reply(...writes, "Wrote both.");
  await using chat = openChat(world, "--name s");
  await chat.rests();
  await chat.send("first", "Wrote both.");
  expect(chat.text).toContain("changed local: .env");
  chat.type("/rewind\r");
  await chat.sees("→ 1 › first");
  chat.type(keys.enter);
  await chat.sees(/1 file and 1 local path will change:\n +a\n +local: \.env\n.*Rewind\?/s);
});
