import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { createMcpWorld } from "../mcp/support.ts";
import { endless } from "../runs/support.ts";
import { call } from "../support/provider/index.ts";
import { serveInProcess } from "../support/server.ts";
import { bash, createWorld, textAt, until, writeFiles } from "../support/world.ts";
import { after, before, createHereWorld, files, importWithoutFiles, mine, runHere, stateOf, step } from "./support.ts";

const refusal = (code, pattern) => ({ code, message: expect.stringMatching(pattern) });

test("the library overwrites only the paths that were confirmed, forced or not", async () => {
  await using world = await createHereWorld();
  await using offshoot = await open({ env: world.env });
  const session = await offshoot.getSession("s");
  const rewind = (options) => session.rewind({ to: 1, ...options });
  await expect(rewind()).rejects.toMatchObject({ code: "refused", hint: expect.stringContaining("as { confirmed }") });
  for (const force of [false, true])
    await expect(rewind({ force, confirmed: ["out"] })).rejects.toMatchObject(refusal("refused", /folder: \.env\. /));
  for (const bad of [{ force: "no" }, { confirmed: ".env" }])
    await expect(rewind(bad)).rejects.toMatchObject({ code: "bad_input" });
  expect(stateOf(world)).toEqual(after);

  await rewind({ confirmed: (await rewind({ dryRun: true })).overwrites });
  expect(stateOf(world)).toEqual(before);
});

test("over HTTP, a path that both changed takes force, and an ignored one takes confirmed", async () => {
  await using world = await createHereWorld();
  await using server = await serveInProcess(world);
  const rewind = (options) => server.client.sessions.rewind("s", { to: 1, ...options });
  await expect(rewind()).rejects.toMatchObject({ status: 409, reason: "refused" });
  const { overwrites } = await rewind({ dry_run: true });
  expect(overwrites).toEqual([".env", "out"]);

  writeFiles(world.repo, { a: "mine too\n" });
  await expect(rewind({ confirmed: overwrites })).rejects.toMatchObject({
    status: 409,
    reason: "conflict",
    hint: expect.stringContaining('with "force": true'),
  });
  await rewind({ confirmed: overwrites, force: true });
  expect(stateOf(world)).toEqual(before);
});

test("the library and HTTP say when a fork's files are not of its moment", async () => {
  await using world = await createWorld();
  await importWithoutFiles(world, "theirs");
  const notices = [];
  await using offshoot = await open({ env: world.env, onNotice: (text) => notices.push(text) });
  const said = [expect.stringContaining("No files were kept with that entry")];
  expect((await (await offshoot.getSession("theirs")).fork({ at: 2 })).isExact).toBe(false);
  expect(notices).toEqual(said);
  await using server = await serveInProcess(world);
  expect(await server.client.sessions.fork("theirs", { at: 2 })).toMatchObject({ is_exact: false, warnings: said });
});

test("an MCP client cannot reach a session in the user's own folder, and is told of a fork that lacks files", async () => {
  await using world = await createMcpWorld({ files });
  await runHere(world);
  const server = await world.serve();
  expect(await server.refused("switch", { branch: "s" })).toContain("There is no session branch 's'.");
  const { tools } = await server.client.listTools();
  expect(Object.keys(tools.find(({ name }) => name === "rewind").inputSchema.properties)).toEqual(["to"]);

  expect(await server.ok("fork")).not.toContain("not of that moment");
  await server.ok("bash", { command: "mkfifo pipe" });
  expect(await server.ok("fork")).toContain("not of that moment");
});

describe("a rewind that is refused", () => {
  async function listening(world) {
    const heard = [];
    const extension = (api) => api.on("session_before_rewind", (event) => void heard.push(event));
    return Object.assign(await open({ env: world.env, extensions: [extension] }), { heard });
  }

  test("leaves a waiting run waiting, and asks no extension", async () => {
    await using world = await createWorld({ files });
    writeFiles(world.repo, mine);
    world.provider.reply(bash(step), call("ask", { question: "More?" }));
    await world.json("run", "change them", "--here", "--name", "s", { exit: 3 });
    await using offshoot = await listening(world);
    const session = await offshoot.getSession("s");
    await expect(session.rewind({ to: 1 })).rejects.toMatchObject(refusal("refused", /\.env, out/));
    expect([(await session.info()).status, offshoot.heard]).toEqual(["waiting", []]);

    await session.rewind({ to: 1, confirmed: [".env", "out"] });
    expect([(await session.info()).status, offshoot.heard.length, stateOf(world)]).toEqual(["idle", 1, before]);
  });

  test("asks no extension while the run goes on, and leaves it resumable once a crash has cut off its call", async () => {
    await using world = await createWorld({ files });
    writeFiles(world.repo, mine);
    world.provider.reply(bash(`${step}; ${endless().command}`));
    const run = world.start("run", "change them", "--here", "--name", "s");
    await until(() => textAt(world.repo, "out/main"));
    await using offshoot = await listening(world);
    const session = await offshoot.getSession("s");
    await expect(session.rewind({ to: 1, force: true })).rejects.toMatchObject({ code: "busy" });

    await run.kill();
    // Nobody knows who wrote what the call left, and the preview says so too.
    for (const dryRun of [true, false])
      await expect(session.rewind({ to: 1, dryRun })).rejects.toMatchObject(refusal("conflict", /\.env/));
    expect([(await session.info()).status, offshoot.heard]).toEqual(["interrupted", []]);

    const { overwrites } = await session.rewind({ to: 1, dryRun: true, force: true });
    await session.rewind({ to: 1, force: true, confirmed: overwrites });
    expect(stateOf(world)).toEqual(before);
  });

  test("leaves the session's background commands running", async () => {
    await using world = await createWorld({ files });
    writeFiles(world.repo, mine);
    const server = endless();
    world.provider.reply(bash(step), bash(server.command, { background: true }), "Started.");
    await using offshoot = await open({ env: world.env });
    const session = await offshoot.createSession({ agent: "default", repo: world.repo, here: true });
    await session.prompt("change them");
    await expect(session.rewind({ to: 1 })).rejects.toMatchObject({ code: "refused" });
    expect(server.isAlive()).toBe(true);
    await session.rewind({ to: 1, force: true });
    expect(server.isAlive()).toBe(false);
  });

  test("because a program is writing a sandbox's database leaves a waiting run waiting", async () => {
    await using world = await createWorld({ files });
    world.provider.reply(bash("echo 1 > dev.db"), bash("echo 2 > dev.db"), call("ask", { question: "More?" }));
    await world.json("run", "migrate", "--name", "s", { exit: 3 });
    await using offshoot = await open({ env: world.env });
    const session = await offshoot.getSession("s");
    const database = openSync(join(await session.path(), "dev.db"), "a");
    const refused = await session.rewind({ to: 3 }).catch((error) => error);
    closeSync(database);
    expect(refused).toMatchObject(refusal("busy", /dev\.db open for writing/));
    expect((await session.info()).status).toBe("waiting");
  });
});
