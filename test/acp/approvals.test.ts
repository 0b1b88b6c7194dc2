import { expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { hasTerminal, openChat } from "../chat/terminal.ts";
import { textAt } from "../support/world.ts";
import { createAcpWorld } from "./support.ts";

const asking = (run) => ({ run, asks: true });
const answers = (world) => world.heard("answer").map(({ optionId, outcome }) => optionId ?? outcome);

test("a program is told `waiting`, answers, and sees the same agent go on, streaming", async () => {
  await using world = await createAcpWorld();
  world.turns(
    [asking("echo 1 > a"), { say: "One done." }, asking("echo 1 > b"), asking("echo 1 > c"), { until: "never" }],
    [{ say: "As you wish." }],
  );
  await using offshoot = await open({ env: world.env });
  const session = await offshoot.createSession({ agent: "guest", repo: world.repo, name: "s" });
  const events = [];
  const reading = (async () => {
    for await (const event of session.events()) events.push(event);
  })();

  const question = { wants: "approval", text: 'shell {"command":"echo 1 > a"}' };
  expect(await session.prompt("go")).toMatchObject({ status: "waiting", question, session: { status: "waiting" } });
  expect([world.isAlive(), textAt(await world.folder(), "a")]).toEqual([true, "0\n"]);
  expect((await session.approve()).question.text).toContain("> b");
  expect((await session.deny()).question.text).toContain("> c");
  expect(world.heard("initialize")).toHaveLength(1);

  // An answer has no place for a reason, so the turn is cancelled, and the reason is the next prompt.
  expect(await session.deny("use d")).toMatchObject({ status: "completed", text: "As you wish." });
  expect(answers(world)).toEqual(["allow_once", "reject_once", "cancelled"]);
  expect(world.prompts()[1]).toContain("said: use d");
  const entries = await world.entries();
  expect(entries.flatMap(({ status }) => status ?? [])).toEqual(["ok", "not_run", "not_run"]);
  expect(entries.flatMap(({ changed }) => changed)).toEqual(["a"]);

  await offshoot.close();
  await reading;
  expect(events.flatMap(({ entry }) => entry?.seq ?? [])).toEqual(entries.map(({ seq }) => seq));
  expect(events.flatMap(({ type, delta }) => (type === "text" ? [delta] : []))).toEqual(["One done.", "As you wish."]);
  await world.expectNothingLeft();
});

test("a question outlives its agent, and the approved call is not asked about twice", async () => {
  await using world = await createAcpWorld();
  world.turns([asking("echo 1 >> a")], [asking("echo 1 >> a"), asking("echo 1 >> a")]);
  const offshoot = await open({ env: world.env });
  await (await offshoot.createSession({ agent: "guest", repo: world.repo, name: "s" })).prompt("go");
  await offshoot.close();
  expect([world.isAlive(), await world.status()]).toEqual([false, "waiting"]);

  // The approval was for one call, so the same call again is a new question.
  expect((await world.answer({ kind: "approve" })).status).toBe("waiting");
  expect(world.prompts()[1]).toContain("The user has approved");
  expect(textAt(await world.folder(), "a")).toBe("0\n1\n");
  expect((await world.next("queued")).status).toBe("waiting");

  expect(await world.runtime.runs.stop(await world.session())).toEqual({ stopped: true, cancelled: ["queued"] });
  expect(await world.outline()).toEqual([
    ...["user", "assistant", "question", "approval", "not_run"],
    ...["assistant", "approval", "ok", "assistant", "question", "not_run", "stopped"],
  ]);
  expect([world.isAlive(), answers(world).at(-1)]).toEqual([false, "cancelled"]);
});

test("an agent that dies while it waits fails the run, and leaves no question", async () => {
  await using world = await createAcpWorld();
  world.turns([{ run: "true", asks: true, diesAt: "asked" }]);
  expect((await world.ask("go")).status).toBe("waiting");
  world.release("asked");
  await world.untilOutline("user", "assistant", "question", "not_run", "failed");
  expect((await world.entries()).at(-1).text).toContain("exited with code 9");
});

test("an extension blocks what the agent asks about, and changes the results that are stored", async () => {
  await using world = await createAcpWorld();
  world.turns([asking("rm a"), { run: "echo hunter2" }]);
  const guard = (api) => {
    api.on("tool_call", ({ input }) => ({ block: input.command.startsWith("rm"), reason: "no removing" }));
    api.on("tool_result", ({ content }) => ({ content: content.replace("hunter2", "***") }));
  };
  const notices = [];
  await using offshoot = await open({ env: world.env, extensions: [guard], onNotice: (text) => notices.push(text) });
  await (await offshoot.createSession({ agent: "guest", repo: world.repo, name: "s" })).prompt("go");
  const results = (await world.entries()).filter(({ kind }) => kind === "tool_result");
  expect(results.map(({ text }) => text)).toEqual(["Blocked: no removing", "***\n"]);
  expect([answers(world), textAt(await world.folder(), "a")]).toEqual([["reject_once"], "0\n"]);
  expect(notices.join()).toContain("only those calls that guest asks permission for");
});

test("with no terminal, `run` exits with 3 and ends its agent, and `approve` goes on", async () => {
  await using world = await createAcpWorld();
  world.turns([asking("echo 1 >> a")], [asking("echo 1 >> a"), { say: "All done." }]);
  const asked = await world.offshoot("run", "go", "--agent", "guest", "--name", "s");
  expect(asked).toMatchObject({ code: 3, stdout: expect.stringContaining("offshoot approve s") });
  expect([world.isAlive(), await world.status()]).toEqual([false, "waiting"]);

  expect(await world.json("approve", "s")).toMatchObject({ status: "completed", text: "All done." });
  expect(world.prompts()[1]).toContain('make it again just as it was: shell {"command":"echo 1 >> a"}');
  expect(textAt(await world.folder(), "a")).toBe("0\n1\n");
  await world.expectNothingLeft();
});

test.skipIf(!hasTerminal)("on a terminal `run` asks, and drops a question that is answered elsewhere", async () => {
  await using world = await createAcpWorld();
  world.turns([asking("echo 1 > a"), asking("echo 1 > b"), { say: "All done." }]);
  await using terminal = openChat(world, "run go --agent guest --name s");
  await terminal.sees("Allow it?");
  terminal.type("y\r");
  await terminal.until(() => terminal.text.split("Allow it?").length === 3);
  await world.answer({ kind: "deny" });
  expect(await terminal.ended()).toBe(0);
  expect(terminal.text.match(/Approved|denied|All done/g)).toEqual(["Approved", "denied", "All done"]);
});

test("a rule answers the agent's later requests, each for once, but not one for a compound command", async () => {
  await using world = await createAcpWorld();
  world.turns([asking("git status"), asking("git status --short"), asking("git status; echo 1 > a")]);
  expect((await world.ask("go")).question.suggestedRule).toEqual({ tool: "shell", prefix: "git status" });
  expect((await world.answer({ kind: "approve", always: true })).question.text).toContain("echo 1 > a");
  expect([answers(world), textAt(await world.folder(), "a")]).toEqual([["allow_once", "allow_once"], "0\n"]);
});
