import { execFileSync } from "node:child_process";
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createClient } from "../../src/client.ts";
import { startServer } from "../../src/http/server/server.ts";
import { bash, textAt, until, writeFiles } from "../support/world.ts";
import { createAcpWorld } from "./support.ts";

test("over HTTP it works on a task, waits for an approval, and keeps no other session from their files", async () => {
  await using world = await createAcpWorld();
  await using server = await startServer({ env: world.env, cwd: world.repo, port: 0, log() {} });
  const { sessions, tasks, repositories } = createClient(server);
  const lastOf = async (id) => (await sessions.entries(id)).entries.at(-1);
  world.turns([{ run: "cat b > c", asks: true }, { say: "Copied." }]);

  const repository = await repositories.add(world.repo);
  const task = await tasks.create({ title: "Copy the file", repositories: [{ repository_id: repository.id }] });
  const { id } = await tasks.startSession(task.id, { agent_id: "guest", prompt: "go" });
  const question = await until(async () => (await lastOf(id))?.kind === "question" && lastOf(id));
  expect(world.prompts()[0]).toMatch(/task 1 .*Copy the file.*go$/s);

  world.provider.reply(bash("echo shared > b"), "Written.");
  const other = await tasks.startSession(task.id, { agent_id: "default", prompt: "write b" });
  await until(async () => (await lastOf(other.id))?.text === "Written.");

  await sessions.approve(id, question.id);
  await until(async () => (await lastOf(id)).text === "Copied.");
  expect((await sessions.entries(id)).entries.at(-2)).toMatchObject({ changed: ["c"], approximate: true });
  expect([textAt(await world.folder(id), "c"), world.heard("initialize").length]).toEqual(["shared\n", 1]);

  const bundle = execFileSync("tar", ["czf", "-", "guest.yaml"], { cwd: join(world.home, "agents") });
  await expect(sessions.createFromBundle(new Blob([bundle]))).rejects.toThrow("an uploaded agent cannot have 'acp'");
});

test("a preset is listed once its program is installed, and until then with the command that installs it", async () => {
  await using world = await createAcpWorld();
  writeFiles(world.root, { "bin/codex-acp": "" });
  chmodSync(join(world.root, "bin/codex-acp"), 0o755);
  const { stdout } = await world.offshoot("agents", { env: { PATH: join(world.root, "bin") } });
  expect(stdout).toMatch(/^codex +built-in +Codex/m);
  expect(stdout).toMatch(/^claude +npm install -g @agentclientprotocol\/claude-agent-acp$/m);
});

test("the caller who sends a prompt is the one told that the default agent takes over", async () => {
  await using world = await createAcpWorld();
  world.turns([{ say: "Done." }]);
  await world.first("start", { agent: "guest" });
  const notices = [];
  const prompt = { kind: "prompt", text: "more", model: world.env.OFFSHOOT_MODEL };
  await world.runtime.runs.accept(await world.session(), prompt, { notify: (text) => notices.push(text) });
  expect(notices).toContain("The default agent takes over from guest, to use that model.");
});
