import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { endless, gate, userTexts } from "../runs/support.ts";
import { call, calls, hang, models, outOfQuota } from "../support/provider/index.ts";
import { bash, textAt, until, write, writeFiles } from "../support/world.ts";
import { agent, changedIn, createBench, delegate, lastResult } from "./files-bench.ts";

/** A lead with one kind of subagent. */
const team = (modes = {}, worker = {}, options = {}) =>
  createBench([agent("lead", { subagents: [{ agent: agent("worker", worker), ...modes }] })], options);

/** Applies the diff that the first result hands back. */
const apply = (request) => call("apply", { subagent: /subagent "(.+?)"/.exec(request.results[0].text)[1] });

const statuses = async (sessions) => Promise.all(sessions.map(async (each) => (await each.info()).status));

const sentTo = ({ requests }) => requests.reduce((sum, { tokens }) => sum + tokens, 0);
const countedBy = async (session) => (await session.info()).usage.inputTokens;

test("several run at the same time, and their answers come back in the order of the calls", async () => {
  await using bench = await team();
  const all = gate();
  const answer = async ({ prompt }) => {
    if (bench.sentTo("worker").length === 3) all.open();
    await all.opened;
    return `Did ${prompt}`;
  };
  const tasks = ["x", "y", "z"];
  bench.script({
    lead: [calls(...tasks.map((task) => delegate("worker", task))), "Done"],
    worker: [answer, answer, answer],
  });
  const session = await bench.create();
  const { usage } = await session.prompt("Split it");
  expect(bench.sentTo("lead")[1].results.map(({ text }) => text)).toEqual(["Did x", "Did y", "Did z"]);
  expect(usage.inputTokens).toBe(sentTo(bench.provider));
  expect((await bench.library.tree(session))[0].forks).toHaveLength(3);
});

describe.each(["new", "fork"])("with a %s thread", (thread) => {
  test.each(["inherit", "fork", "none"])("and the sandbox mode %s", async (sandbox) => {
    await using bench = await team({ thread, sandbox });
    bench.script({
      lead: [write("a", "lead\n"), delegate("worker"), "Done"],
      worker: [bash("cat a; echo worker > b"), "Did it"],
    });
    const session = await bench.create();
    expect((await session.prompt("The secret plan")).status).toBe("completed");

    const seen = bench.sentTo("worker")[1];
    expect(userTexts(seen).includes("The secret plan")).toBe(thread === "fork");
    expect(seen.prompt).toBe("Do your part");
    expect(lastResult(seen).text).toMatch(sandbox === "none" ? /no tool named "bash"/ : /^lead/);
    const report = lastResult(bench.sentTo("lead")[2]).text;
    expect(report).toMatch({ inherit: /^Did it\n\n\[It changed b\.\]$/, fork: /\+worker/, none: /^Did it$/ }[sandbox]);
    expect(report).not.toContain("+lead");
    const at = (await session.entries()).findLast(({ tool }) => tool === "subagent").seq;
    expect(await changedIn(session, { at })).toEqual(sandbox === "inherit" ? ["a", "b"] : ["a"]);
  });
});

describe("the diff of a forked sandbox", () => {
  test.each([
    ["in a checkout", {}, {}],
    ["in the user's folder", { here: true }, {}],
    ["in a folder with no git", { here: true }, { git: false }],
  ])("is applied exactly %s", async (_, place, options) => {
    await using bench = await team({ sandbox: "fork" }, {}, { files: { a: "0\n", gone: "0\n" }, ...options });
    const work = "printf '\\0\\377\\1' > blob; echo 1 >> a; chmod +x a; rm gone; mkdir d; printf 'x\\r\\n' > 'd/é f'";
    bench.script({ lead: [delegate("worker"), apply, bash("test -x a"), "Done"], worker: [bash(work), "Did it"] });
    const session = await bench.create(place);
    await session.prompt("Go");
    expect(bench.sentTo("lead")[3].results.slice(1)).toMatchObject([{ text: "Applied." }, { isError: false }]);
    const folder = await session.path();
    expect([...readFileSync(join(folder, "blob"))]).toEqual([0, 255, 1]);
    expect(["a", "gone", "d/é f"].map((path) => textAt(folder, path))).toEqual(["0\n1\n", undefined, "x\r\n"]);
    expect(bench.folders()).toHaveLength(place.here ? 0 : 1);
  });

  test("changes nothing if it no longer fits, or is not the parent's to apply", async () => {
    await using bench = await team({ sandbox: "fork" });
    bench.script({
      lead: [delegate("worker"), write("a", "lead\n"), apply, call("apply", { subagent: "other" }), "Done"],
      worker: [bash("echo worker | tee a > b"), "Did it"],
    });
    await bench.create({ name: "other" });
    const session = await bench.create();
    await session.prompt("Go");
    expect(bench.sentTo("lead")[4].results.slice(2)).toMatchObject([
      { isError: true, text: expect.stringContaining("no longer fits") },
      { isError: true, text: expect.stringContaining("No subagent named 'other'") },
    ]);
    expect(await changedIn(session)).toEqual(["a"]);
    expect(textAt(await session.path(), "a")).toBe("lead\n");
  });
});

test.each([
  ["destroy", 1, 1],
  ["pause-until-parent-close", 2, 1],
  ["pause", 2, 2],
])(
  "a child's sandbox under %s: %i folders while its parent waits, %i after",
  async (sandboxShutdown, during, after) => {
    await using bench = await team({ sandbox: "fork", sandboxShutdown });
    bench.script({
      lead: [delegate("worker"), call("ask", { question: "Good?" }), "Done"],
      worker: [write("b", "1\n"), "Did it"],
    });
    const session = await bench.create();
    await session.prompt("Go");
    expect(bench.folders()).toHaveLength(during);
    await session.answer("Yes");
    expect(bench.folders()).toHaveLength(after);
    expect(await changedIn((await session.children())[0])).toEqual(["b"]);
  },
);

test("a child that fails, or runs out of turns, costs an error result", async () => {
  await using bench = await team({}, { maxTurns: 1 });
  bench.script({ lead: [delegate("worker"), delegate("worker"), "Done"], worker: [outOfQuota(), write("b", "1\n")] });
  expect((await (await bench.create()).prompt("Go")).status).toBe("completed");
  expect(bench.sentTo("lead")[2].results).toMatchObject([
    { isError: true, text: expect.stringContaining("The subagent did not finish") },
    { isError: true, text: expect.stringMatching(/ran out of turns.*It changed b/s) },
  ]);
});

test("children that run side by side share what is left of the budget", async () => {
  await using bench = await team();
  const spend = call("glob", { pattern: "*" }, { usage: { input: 100_000 } });
  bench.provider.respond((request) =>
    request.system.includes("<lead>") ? calls(...["x", "y", "z"].map((task) => delegate("worker", task))) : spend,
  );
  const session = await bench.create();
  const { status, usage } = await session.prompt("Go", { maxCostUsd: 1.5 });
  const { costUsd: oneTurn } = (await (await session.children())[0].entries()).find((entry) => entry.usage).usage;
  expect(status).toBe("max_cost");
  // A limit is looked at between turns, so each child may pass its part by one.
  expect(usage.costUsd).toBeLessThan(1.5 + 3 * oneTurn);
  expect(bench.sentTo("lead")).toHaveLength(1);
});

test("a child has its parent's model, unless it names a model", async () => {
  const subagents = [agent("same"), agent("other", { model: models.openai })];
  await using bench = await createBench([agent("lead", { subagents })]);
  bench.script({ lead: [delegate("same"), delegate("other"), "Done"], same: ["Did it"], other: ["Did it"] });
  await (await bench.compose({ model: models.google })).prompt("Go");
  expect([bench.sentTo("same")[0].protocol, bench.sentTo("other")[0].protocol]).toEqual(["google", "openai"]);
});

test("an agent that calls itself meets the depth limit", async () => {
  await using bench = await createBench([agent("lead", { subagents: ["lead"] })]);
  bench.provider.respond((request) => lastResult(request)?.text ?? delegate("lead"));
  const { text } = await (await bench.compose({})).prompt("Go");
  expect(text).toContain("nested only 3 deep");
  expect(await bench.library.listSessions()).toHaveLength(4);
});

test("a stop of the parent stops its children, and their commands", async () => {
  await using bench = await team({ sandbox: "fork" });
  const commands = [endless(), endless()];
  bench.script({
    lead: [calls(delegate("worker"), delegate("worker"))],
    worker: commands.map(({ command }) => bash(command)),
  });
  const session = await bench.create();
  const running = session.prompt("Go");
  await until(() => commands.every(({ isAlive }) => isAlive()));
  await session.stop();
  expect((await running).status).toBe("stopped");
  expect(commands.map(({ isAlive }) => isAlive())).toEqual([false, false]);
  expect(await statuses(await session.children())).toEqual(["idle", "idle"]);
  expect(bench.folders()).toHaveLength(1);
});

describe("a child that needs a person", () => {
  test("asks through its parent, and any later process can answer", async () => {
    await using bench = await team({}, { approve: ["bash"] });
    bench.script({
      lead: [delegate("worker"), "Done"],
      worker: [bash("echo 1 >> b"), bash("echo 2 >> b"), call("ask", { question: "Which?" }), "Did it"],
    });
    const session = await bench.create({ name: "s" });
    const { question } = await session.prompt("Go");
    expect(question).toMatchObject({ wants: "approval", text: expect.stringMatching(/echo 1.*subagent worker-/) });
    await bench.library.close();

    await using later = await bench.reopen();
    const again = await later.getSession("s");
    expect((await again.approve()).question.text).toContain("echo 2");
    expect((await again.deny("Not that")).question).toMatchObject({ wants: "answer" });
    expect((await again.answer("Blue")).status).toBe("completed");
    expect(bench.sentTo("worker")[3].results.slice(1)).toMatchObject([
      { text: expect.stringContaining("Not that") },
      { text: "Blue" },
    ]);
    expect(textAt(await again.path(), "b")).toBe("1\n");
    expect(await again.children()).toHaveLength(1);
  });

  test("gets its own answer, when another asks too", async () => {
    await using bench = await team();
    const work = (request) =>
      lastResult(request)
        ? `${request.prompt}: ${lastResult(request).text}`
        : call("ask", { question: request.prompt });
    bench.script({
      lead: [calls(delegate("worker", "x"), delegate("worker", "y")), "Done"],
      worker: Array(4).fill(work),
    });
    const session = await bench.create();
    let result = await session.prompt("Go");
    while (result.question) result = await session.answer(result.question.text[0].toUpperCase());
    expect(bench.sentTo("lead")[1].results.map(({ text }) => text)).toEqual(["x: X", "y: Y"]);
  });

  test("cannot be removed meanwhile, and is stopped with its parent", async () => {
    await using bench = await team({ thread: "fork" });
    bench.script({ lead: ["Hello", delegate("worker")], worker: [call("ask", { question: "Which?" })] });
    const session = await bench.create();
    await session.prompt("Hi");
    await session.prompt("Go");
    const [child] = await session.children();
    await expect(child.remove()).rejects.toThrow(/has not had its answer yet/);
    await session.stop();
    expect(await statuses([session, child])).toEqual(["idle", "idle"]);
    expect(await countedBy(session)).toBe(sentTo(bench.provider));
    expect((await child.remove()).removed).toBe(true);
  });
});

test("work that a child did in its parent's files is the parent's: to rewind, and to keep from rm", async () => {
  await using bench = await team();
  bench.script({ lead: [delegate("worker"), "Done"], worker: [write("b", "1\n"), "Did it"] });
  const session = await bench.create();
  await session.prompt("Go");
  const folder = await session.path();
  await expect(session.remove()).rejects.toThrow(/unmerged work: b/);
  expect((await session.rewind({ before: 1 })).changed).toEqual(["b"]);
  await session.remove();
  expect([await bench.library.listSessions(), existsSync(folder), bench.branches()]).toEqual([[], false, []]);
});

describe("from agent files", () => {
  async function fileTeam(modes = {}) {
    const bench = await createBench([]);
    bench.agentFile("lead", { subagents: [{ agent: "worker", ...modes }] });
    bench.agentFile("worker", { description: "Does one part." });
    const session = () => bench.library.getSession("s");
    return { ...bench, session, children: async () => (await session()).children() };
  }
  const go = ["run", "Go", "--agent", "lead", "--name", "s"];

  test("a child works in the user's folder too, and the commands that take no name mean its parent", async () => {
    await using bench = await fileTeam();
    bench.script({ lead: [delegate("worker"), "Done", "Again"], worker: [write("b", "1\n"), "Did it"] });
    const { session } = await bench.json(...go, "--here");
    expect(textAt(bench.repo, "b")).toBe("1\n");
    expect(bench.sentTo("lead")[0].tools.find(({ name }) => name === "subagent").description).toContain(
      "- worker: Does one part.",
    );
    const [child] = await bench.children();
    await child.rename("child");
    expect((await bench.json("run", "More", "--continue")).text).toBe("Again");
    expect((await bench.offshoot("tree")).stdout).toMatch(/^s .*\n.*child/);
    expect(JSON.stringify(await bench.json("list"))).toContain(`"parentId":"${session.id}"`);
  });

  test("the command line answers a child through its parent, and a fork of the parent cannot", async () => {
    await using bench = await fileTeam({ sandbox: "fork" });
    bench.agentFile("worker", { approve: ["write"] });
    bench.script({ lead: [delegate("worker"), apply, "Done"], worker: [write("b", "1\n"), "Did it"] });
    expect((await bench.json(...go, { exit: 3 })).question.text).toContain("from the subagent worker-");
    await expect((await (await bench.session()).fork()).approve()).rejects.toMatchObject({ code: "refused" });
    expect((await bench.offshoot("approve", "s")).stdout).toMatch(/apply worker-\w+\n.*apply\n *changed b/);
  });

  test("an unknown subagent is refused at the start, and one whose file goes later costs an error result", async () => {
    await using bench = await fileTeam();
    bench.agentFile("lost", { subagents: ["nobody"] });
    await expect(bench.create({ agent: "lost" })).rejects.toMatchObject({ code: "not_found" });
    const session = await bench.create({ agent: "lead" });
    writeFiles(bench.home, { "agents/worker.yaml": "name: other\n" });
    expect((await bench.run(session, "Go", delegate("worker"))).status).toBe("completed");
    expect(lastResult(bench.sentTo("lead")[1])).toMatchObject({
      isError: true,
      text: expect.stringContaining("worker"),
    });
  });

  test.each(["inherit", "fork"])("a kill in a child's tool resumes that child (sandbox %s)", async (sandbox) => {
    await using bench = await fileTeam({ sandbox });
    const { command, isAlive } = endless();
    bench.script({ lead: [delegate("worker"), "Done"], worker: [bash(`echo 1 >> b; ${command}`), "Did it"] });
    const holder = bench.start(...go);
    await until(isAlive);
    await holder.kill();
    expect(await bench.json("resume")).toMatchObject({ status: "completed", session: { name: "s" } });
    expect(lastResult(bench.sentTo("worker")[1]).text).toContain("interrupted");
    expect(lastResult(bench.sentTo("lead")[1]).text).toMatch(/^Did it/);
    const children = await bench.children();
    expect(children).toHaveLength(1);
    expect(textAt(await children[0].path(), "b")).toBe("1\n");
  });

  test("a kill just after a child is stored starts no second one", async () => {
    await using bench = await fileTeam({ sandbox: "fork" });
    bench.script({ lead: [delegate("worker"), "Done"], worker: ["Did it"] });
    expect((await bench.offshoot(...go, { env: { OFFSHOOT_CRASH_AT: "subagent_stored" } })).signal).toBe("SIGKILL");
    expect((await (await bench.session()).resume()).status).toBe("completed");
    expect(await bench.children()).toHaveLength(1);
    expect(bench.sentTo("worker").map(userTexts)).toEqual([["Do your part"]]);
  });

  test("kills are no crash loop for the parent, while its child gets on between them", async () => {
    await using bench = await fileTeam();
    const steps = ["1", "2", "3", "4"].map((name) => write(name, ""));
    bench.script({ lead: [delegate("worker"), "Done"], worker: [...steps, "Did it"] });
    const dying = { env: { OFFSHOOT_CRASH_AT: "result_committed" } };
    for (const args of [go, ["resume"], ["resume"], ["resume"]])
      expect((await bench.offshoot(...args, dying)).signal).toBe("SIGKILL");
    expect((await (await bench.session()).resume()).status).toBe("completed");
  });

  test("a stop after a kill reaches the child, and keeps its work", async () => {
    await using bench = await fileTeam({ sandbox: "fork" });
    const { command, isAlive } = endless();
    bench.script({ lead: [delegate("worker")], worker: [bash(`echo 1 > b; ${command}`)] });
    const holder = bench.start(...go);
    await until(isAlive);
    await holder.kill();
    await bench.json("stop", "s");
    const [child] = await bench.children();
    expect(await statuses([await bench.session(), child])).toEqual(["idle", "idle"]);
    expect(bench.folders()).toHaveLength(1);
    expect(await changedIn(child)).toEqual(["b"]);
    expect(await countedBy(await bench.session())).toBe(sentTo(bench.provider));
  });
});

test("closing stops a prompt that a person has sent to a subagent, while its parent is running", async () => {
  await using bench = await team();
  bench.script({ lead: [delegate("worker"), hang()], worker: ["Did it", hang()] });
  const session = await bench.create();
  const lead = session.prompt("Go");
  await bench.provider.received(3);
  const [{ forks }] = await bench.library.tree(session);
  const worker = (await bench.library.getSession(forks[0].session.id)).prompt("More");
  await bench.provider.received(4);
  await bench.library.close();
  expect([(await lead).status, (await worker).status]).toEqual(["stopped", "stopped"]);
});
