import { expect, test } from "vitest";
import { createAcpWorld } from "../acp/support.ts";
import { createMcpWorld } from "../mcp/support.ts";
import { bash } from "../support/world.ts";
import { createRunWorld } from "./support.ts";

const notesIn = (request) => request.text.match(/Checkpoints skip these.*/g) ?? [];

test("the model is told of each skipped path once, with the reason, and again if a rewind took that back", async () => {
  await using world = await createRunWorld();
  const { provider } = world;
  provider.reply(bash("mkfifo first"), bash("echo 1 > a"), bash("mkfifo second"), "Done.", "Again.", "Once more.");
  await world.first("go");
  await world.next("again");
  expect(provider.requests.map((request) => notesIn(request).length)).toEqual([0, 1, 1, 2, 2]);
  expect(notesIn(provider.requests.at(-1))).toEqual([
    expect.stringMatching(/these paths: first \([^)]+\)\. /),
    expect.stringMatching(/these paths: second \([^)]+\)\. /),
  ]);

  await world.json("rewind", "s", "--to", 1);
  await world.next("once more");
  expect(notesIn(provider.requests.at(-1))).toEqual([expect.stringMatching(/first \(.*second \(/)]);
});

test("an MCP client's agent is told once, with its next result", async () => {
  await using world = await createMcpWorld();
  const server = await world.serve();
  await server.ok("bash", { command: "mkfifo pipe" });
  expect(await server.ok("read", { path: "a" })).toContain("Checkpoints skip these paths: pipe (");
  expect(await server.ok("read", { path: "a" })).not.toContain("Checkpoints skip");
});

test("an outside agent is told once, with its next prompt", async () => {
  await using world = await createAcpWorld();
  world.turns([{ run: "mkfifo pipe" }], [{ run: "true" }], [{ run: "true" }]);
  await world.first("go", { agent: "guest" });
  await world.next("again");
  await world.next("once more");
  expect(world.prompts().map((text) => text.includes("Checkpoints skip these paths: pipe ("))).toEqual([
    false,
    true,
    false,
  ]);
});
