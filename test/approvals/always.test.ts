import { join } from "node:path";
import { expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { agent, createBench, delegate } from "../library/files-bench.ts";
import { bash, textAt, write } from "../support/world.ts";

const careful = (more = {}) => agent("careful", { approve: ["bash", "write"], ...more });
const echoRule = { tool: "bash", prefix: "echo" };

test("a rule lets later calls run, after a restart too, but not a compound command or another tool", async () => {
  await using bench = await createBench([careful()]);
  bench.provider.reply(bash("echo one"), bash("echo two"), write("b", "1"), write("c", "2"), "Done.");
  const session = await bench.create({ name: "s" });
  expect((await session.prompt("Go")).question.suggestedRule).toEqual(echoRule);
  expect((await session.approve({ always: true })).question.suggestedRule).toEqual({ tool: "write" });
  expect((await session.approve({ always: true })).status).toBe("completed");
  expect(bench.provider.requests[2].results.map(({ text }) => text)).toEqual(["one", "two"]);
  const approvals = (await session.entries()).filter(({ kind }) => kind === "approval");
  expect(approvals.slice(0, 2)).toMatchObject([{ always: echoRule }, { byRule: true }]);
  await bench.library.close();

  await using later = await bench.reopen();
  const again = await later.getSession("s");
  bench.provider.reply(bash("echo three"), bash("echo four; touch d"), "Done.");
  const { question } = await again.prompt("More");
  expect(question).toMatchObject({ text: expect.stringContaining("touch d"), suggestedRule: undefined });
  expect(bench.provider.requests.at(-1).results.at(-1).text).toBe("three");
  for (const always of [true, { prefix: "echo" }, { prefix: "git" }, { prefix: "sh" }, { prefix: " " }, "yes", {}])
    await expect(again.approve({ always })).rejects.toMatchObject({ code: "bad_input" });
  expect(textAt(await again.path(), "d")).toBeUndefined();
  await again.approve({ always: "tool" });
  expect(await again.allowed()).toEqual([echoRule, { tool: "write" }, { tool: "bash" }]);
});

test("a rewind keeps the rules, a fork and an import have none, and nothing brings back one that was revoked", async () => {
  await using bench = await createBench([careful()]);
  bench.provider.reply(bash("echo one"), "Done.");
  const session = await bench.create();
  await session.prompt("Go");
  await session.approve({ always: true });
  expect(await (await session.fork()).allowed()).toEqual([]);
  const file = join(bench.root, "s.offshoot");
  await session.export(file);
  await using elsewhere = await open({ env: { ...bench.env, OFFSHOOT_HOME: join(bench.root, "other") } });
  expect(await (await elsewhere.importSession(file, { repo: bench.repo })).allowed()).toEqual([]);

  await session.rewind({ to: 1 });
  expect(await session.allowed()).toEqual([echoRule]);
  await expect(session.revoke({ tool: "bash" })).rejects.toMatchObject({ code: "not_found" });
  expect(await session.revoke(echoRule)).toEqual([]);
  await session.rewind({ undo: true });
  bench.provider.reply(bash("echo two"));
  expect((await session.prompt("More")).status).toBe("waiting");
});

test("a rule given to a subagent's question is the session's, and holds for its later subagents", async () => {
  await using bench = await createBench([
    careful({ name: "lead", prompt: "<lead>", subagents: ["careful"] }),
    careful(),
  ]);
  bench.script({
    lead: [delegate("careful"), bash("echo lead"), delegate("careful"), "Done"],
    careful: [bash("echo first"), "Did it", bash("echo second"), "Did it"],
  });
  const session = await bench.create();
  expect((await session.prompt("Go")).question.suggestedRule).toEqual(echoRule);
  expect((await session.approve({ always: true })).status).toBe("completed");
  expect(bench.sentTo("careful")[3].results[0].text).toBe("second");
  expect(await session.allowed()).toEqual([echoRule]);
});

test("the command line adds, lists and revokes a rule, and an agent's command cannot add one", async () => {
  await using bench = await createBench([]);
  bench.agentFile("careful", { approve: ["bash"] });
  bench.provider.reply(bash("git log --oneline"), bash("git status"), bash("echo $OFFSHOOT_OUTPUT"), bash("ls"));
  const asked = await bench.offshoot("run", "go", "--name", "s", "--agent", "careful");
  expect(asked.stdout).toMatch(/approve s --always --question \w{6} +also allow commands that start with 'git log'/);
  await bench.json("approve", "s", "--always-prefix", "git", { exit: 3 });
  await bench.json("approve", "s", { exit: 3 });

  const env = { OFFSHOOT_OUTPUT: bench.provider.requests.at(-1).results.at(-1).text };
  expect((await bench.offshoot("approve", "s", "--always-tool", { env })).stderr).toContain("cannot always allow");
  expect((await bench.offshoot("allowed", "s")).stdout).toBe("bash: git\n");
  expect(await bench.json("allowed", "s", "--revoke", "bash: git")).toEqual([]);
});
