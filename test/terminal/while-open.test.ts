// What other commands do to a session that is open in an agent's own terminal.
import { expect, test } from "vitest";
import { openRuntime } from "../../src/app/open-runtime.ts";
import { isAlive, sendSignal } from "../../src/exec/processes/signals.ts";
import { findSession } from "../../src/sessions/find.ts";
import { configureSession } from "../../src/sessions/lifecycle/configure.ts";
import { createSession } from "../../src/sessions/lifecycle/create.ts";
import { getRecording } from "../../src/store/conversation/recordings.ts";
import { recorderResource } from "../../src/store/coordination/resources.ts";
import { createMcpWorld } from "../mcp/support.ts";
import { models } from "../support/provider/index.ts";
import { createWorld, until } from "../support/world.ts";
import { startFakeAgent } from "./fake-agent.ts";
import { openInStandIn } from "./stand-in.ts";

const isOpen = "is open in Claude Code's own terminal";

/** Gives the name of task 1's session. */
async function startTask(world) {
  await world.json("task", "add", "Tidy");
  world.provider.reply("Tidied.");
  await world.json("task", "start", "1");
  return (await world.json("list"))[0].name;
}

test("an open session is not removed, although its folder would stay for its task", async () => {
  await using world = await createWorld();
  const name = await startTask(world);
  {
    await using _ = await openInStandIn(world, "--session", name);
    for (const command of [`rm ${name}`, `rm ${name} --force`, "task rm 1 --force"])
      expect(await world.offshoot(...command.split(" "))).toMatchObject({
        code: 1,
        stderr: expect.stringContaining(isOpen),
      });
  }
  await world.json("rm", name);
});

test("a task's folder is kept for the session that is open in it, which is named", async () => {
  await using world = await createWorld();
  const name = await startTask(world);
  await using _ = await openInStandIn(world, "--session", name);
  expect((await world.offshoot("task", "archive", "1")).stderr).toContain(`${name} ${isOpen}`);
});

test("an open session takes no other model, and its thread goes to no other session", async () => {
  await using world = await createWorld();
  await using _ = await openInStandIn(world, "--name", "s");
  await using runtime = await openRuntime({ env: world.env, cwd: world.repo, notify() {} });
  const session = await findSession(runtime, "s");
  const [model, thread] = [models.openai, { mode: "continue", threadId: session.threadId }];
  await expect(configureSession(runtime, session, { model })).rejects.toThrow(isOpen);
  await expect(createSession(runtime, { thread, model, repo: null })).rejects.toThrow(isOpen);
  await expect(createSession(runtime, { thread, model, name: "next" })).rejects.toThrow(isOpen);
  expect(await world.json("list")).toMatchObject([{ name: "s", agent: "claude", threadId: session.threadId }]);
});

test("what has to wait for a turn says how that is ended", async () => {
  await using world = await createWorld();
  await using agent = await startFakeAgent(world, "claude");
  await using _ = await agent.runtime.store.leases.tryAcquire(recorderResource(agent.session.id));
  await agent.prompt("Work");
  await agent.startCall("one");
  for (const command of ["merge", "sync", "rm"])
    expect((await world.offshoot(command, "s")).stderr).toMatch(/in the middle of a turn.*press Esc there/s);
});

test("an MCP client cannot switch to an open session, and is told why", async () => {
  await using world = await createMcpWorld();
  await using _ = await openInStandIn(world, "--name", "s");
  expect(await (await world.serve()).refused("switch", { branch: "s" })).toContain(isOpen);
});

test("a session is not removed under an agent that has outlived its launcher", async () => {
  await using world = await createWorld();
  await using runtime = await openRuntime({ env: world.env, cwd: world.repo, notify() {} });
  const { running, pid } = await openInStandIn(world, "--name", "s");
  const { id } = await findSession(runtime, "s");
  const agent = await until(async () => (await getRecording(runtime.store.db, id)).open.process);
  try {
    sendSignal(running.pid, "SIGKILL");
    await until(async () => !(await runtime.store.leases.holderOf(recorderResource(id))));
    expect((await world.offshoot("rm", "s")).stderr).toContain(`${isOpen}, in process ${pid}`);
  } finally {
    sendSignal(pid, "SIGKILL");
  }
  await until(async () => !(await isAlive(agent)));
  await world.json("rm", "s");
});
