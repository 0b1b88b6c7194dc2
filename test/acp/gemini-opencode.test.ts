// The messages here are those of Gemini CLI 0.72.0 and OpenCode 1.19.5, as recorded against a mock model.
import { chmodSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { distrust, trust } from "../../src/agents/trust.ts";
import { AcpCall } from "../../src/drivers/acp/call.ts";
import { geminiTrust } from "../../src/drivers/acp/gemini-trust.ts";
import { openSandbox } from "../../src/sandbox/checkpoints/sandbox.ts";
import { textAt, writeFiles } from "../support/world.ts";
import { createAcpWorld, program } from "./support.ts";

const answers = (world) => world.heard("answer").map(({ optionId, outcome }) => optionId ?? outcome);

const edit = (newText) => ({
  propose: {
    ...{ title: "Writing to a", kind: "edit", locations: [{ path: "/r/a" }] },
    content: [{ type: "diff", path: "/r/a", oldText: "0\n", newText, _meta: { kind: "modify" } }],
  },
  sh: `printf '${newText}' > a`,
});

const shell = (title, index) => ({
  propose: {
    ...{
      toolCallId: `run_shell_command__run_shell_command_1798757287163_${index}`,
      title,
      kind: "execute",
      locations: [],
    },
    content: [{ type: "content", content: { type: "text", text: "[current working directory /r] (Look)" } }],
  },
});

test("an edit with no arguments is shown as its diff, and its approval is for that content alone", async () => {
  await using world = await createAcpWorld({ can: ["load", "as-gemini"] });
  world.turns([edit("kind\n")], [edit("evil\n")], [edit("evil\n"), { say: "Done." }]);
  const { stdout } = await world.offshoot("run", "go", "--agent", "guest", "--name", "s");
  expect(stdout).toMatch(/Needs approval: edit .*\n(.*\n)+ *-0\n *\+kind\n/);
  expect((await world.answer({ kind: "approve" })).question.text).toContain("+evil");
  expect(world.prompts()[1]).toContain("+kind");
  expect(textAt(await world.folder(), "a")).toBe("0\n");

  await world.runtime.runs.release((await world.session()).id);
  expect((await world.answer({ kind: "approve" })).status).toBe("completed");
  expect(textAt(await world.folder(), "a")).toBe("evil\n");
});

test("Gemini CLI's model is set by its own request, its commands take rules, and its tokens count once", async () => {
  await using world = await createAcpWorld({ can: ["load", "as-gemini"], acp: { options: { model: "gemini-pro" } } });
  const usage = { inputTokens: 6000, outputTokens: 60, cachedReadTokens: 600, thoughtTokens: 15, totalTokens: 6060 };
  world.turns([...["git log", "git log -1", "git log && rm a"].map(shell), { end: { usage } }]);
  expect((await world.ask("go")).question.suggestedRule).toEqual({ tool: "execute", prefix: "git log" });
  expect(world.heard("session/set_model")).toMatchObject([{ modelId: "gemini-pro-customtools" }]);
  await world.answer({ kind: "approve", always: true });
  const result = await world.answer({ kind: "deny" });
  expect(answers(world)).toEqual(["allow_once", "allow_once", "reject_once"]);
  expect(result.usage).toMatchObject({ inputTokens: 6000, cacheReadTokens: 600, outputTokens: 75 });
});

test.each([
  ["a command that only a title tells of", { kind: "execute", title: "git log" }, undefined],
  ["a command with variables", { kind: "execute", rawInput: { command: "git log", env: { PAGER: "x" } } }, undefined],
  ["a tool with no name", { kind: "other", title: "deploy" }, undefined],
  ["a change of mode", { kind: "switch_mode", name: "ExitPlanMode" }, undefined],
  ["OpenCode's command", { kind: "execute", rawInput: { command: "ls" } }, { tool: "execute", command: "ls" }],
])("what a rule sees of %s", (_, update, target) => {
  const call = new AcpCall("1");
  call.apply({ toolCallId: "1", ...update });
  expect(call.target).toEqual(target);
});

test.each([
  [{ file_path: "a" }, "@@ -1,1 +1,1 @@\n-0\n+1\n"],
  [{ file_path: "a", content: "1\n" }, undefined],
  [undefined, "@@ -1,1 +1,1 @@\n-0\n+1\n"],
  [{ filepath: "a", diff: "@@ its own" }, "@@ its own"],
])("beside the arguments %j, the diff is %j", (rawInput, diff) => {
  const call = new AcpCall("1");
  call.apply({ toolCallId: "1", ...edit("1\n").propose, rawInput });
  expect(call.args.diff?.slice(call.args.diff.indexOf("@@"))).toBe(diff);
});

test("Gemini CLI trusts a sandbox if the user trusts its repository, and only then", async () => {
  await using world = await createAcpWorld({ files: { "GEMINI.md": "Be brief." } });
  const { user, repo, root, home } = world;
  const command = join(root, "gemini");
  writeFiles(root, { gemini: `#!/bin/sh\nexec "${process.execPath}" "${program}"\n` });
  chmodSync(command, 0o755);
  world.define("guest", { acp: { command } });
  const rules = (given) => writeFiles(user, { ".gemini/trustedFolders.json": `// Mine\n${JSON.stringify(given)}` });
  rules({ [repo]: "TRUST_FOLDER" });
  const before = textAt(user, ".gemini/trustedFolders.json");
  world.turns([{ run: "printf %s $GEMINI_CLI_TRUST_WORKSPACE > trusted" }]);
  await world.ask("go");
  expect(textAt(await world.folder(), "trusted")).toBe("true");
  expect(textAt(user, ".gemini/trustedFolders.json")).toBe(before);

  const notices = [];
  const runtime = { ...world.runtime, caller: { ...world.runtime.caller, notify: (text) => notices.push(text) } };
  const sandbox = await openSandbox(runtime, (await world.session()).sandboxId);
  const verdict = async (given, env = {}) => {
    rules(given);
    return (await geminiTrust(sandbox, { command }, { HOME: user, ...env })).GEMINI_CLI_TRUST_WORKSPACE;
  };
  expect(await verdict({ [join(root, "beside")]: "TRUST_PARENT" })).toBe("true");
  expect(await verdict({ [root]: "TRUST_FOLDER", [repo]: "DO_NOT_TRUST" })).toBe("false");
  expect(await verdict({ [repo]: "TRUST_FOLDER" }, { GEMINI_CLI_TRUST_WORKSPACE: "false" })).toBeUndefined();
  expect([await verdict({ [repo.slice(0, -1)]: "TRUST_FOLDER" }), notices]).toEqual([
    undefined,
    [expect.stringContaining(repo)],
  ]);
  await trust(home, repo);
  expect([await verdict({}), await verdict({ [repo]: "DO_NOT_TRUST" })]).toEqual(["true", "false"]);
  await distrust(home, repo);
  expect(await verdict({})).toBeUndefined();
  await trust(home, repo);
  writeFiles(sandbox.folder, { ".gemini/settings.json": "{}" });
  expect(await verdict({})).toBeUndefined();
});

test("OpenCode's tokens are those of all the turn's requests and its subagents', and else of the last, which is all that it reports", async () => {
  await using world = await createAcpWorld({ can: ["resume", "as-opencode", "acp"] });
  const request = (n) => ({
    role: "assistant",
    tokens: { total: 1010 * n + 5, input: 900 * n, output: 10 * n, reasoning: 5, cache: { write: 0, read: 100 * n } },
  });
  const earlier = { ...request(9), time: { created: 1 } };
  const parts = [{ type: "tool", tool: "task", state: { metadata: { sessionId: "ses_child" } } }];
  const own = [earlier, { role: "user" }, { ...request(1), parts }, { ...request(3), parts, cost: 1 }];
  writeFiles(world.user, {
    "export.json": JSON.stringify({ own, ses_child: [earlier, { ...request(2), cost: 0.5 }] }),
  });
  const usage = { inputTokens: 2700, outputTokens: 30, totalTokens: 3035, thoughtTokens: 5, cachedReadTokens: 300 };
  const total = { sessionUpdate: "usage_update", used: 1, size: 9, cost: { amount: 1, currency: "USD" } };
  const turn = [{ run: "true" }, { say: "Done." }, { update: total }, { end: { usage } }];
  world.turns(turn, turn);
  expect((await world.ask("go")).usage).toMatchObject({
    inputTokens: 6000,
    cacheReadTokens: 600,
    outputTokens: 75,
    costUsd: 1.5,
  });
  expect(world.heard("export")).toMatchObject([
    { sessionId: world.heard("session/prompt")[0].sessionId },
    { sessionId: "ses_child" },
  ]);

  writeFiles(world.user, { "export.json": "broken" });
  const { stdout, stderr } = await world.offshoot("run", "more", "--session", "s", "--json");
  expect(JSON.parse(stdout).usage).toMatchObject({ inputTokens: 3000, outputTokens: 35 });
  expect(stderr).toContain("for its last request only");
});
