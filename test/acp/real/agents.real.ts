// `npm run test:agents`: Claude Code and Codex themselves, with a home of their own and a mock for a model.
import { join } from "node:path";
import { expect, test } from "vitest";
import { endless } from "../../runs/support.ts";
import { createAgentWorld, hasAgents, agents as programs } from "../../support/agents/world.ts";
import { call } from "../../support/provider/index.ts";
import { textAt, until, writeFiles } from "../../support/world.ts";

if (!hasAgents) throw new Error("Install the agents first: source .ci/agents.sh && install_agents");

const patchOf = (path) => `*** Begin Patch\n*** Update File: ${path}\n@@\n-mine\n+theirs\n*** End Patch`;

const agents = {
  claude: {
    ...programs.claude,
    careful: { command: "claude-agent-acp", options: { mode: "default" } },
    risky: (command) => call("Bash", { command }),
    edit: (file_path) => [
      call("Read", { file_path }),
      call("Edit", { file_path, old_string: "mine", new_string: "theirs" }),
    ],
  },
  codex: {
    ...programs.codex,
    careful: { command: "codex-acp", options: { mode: "read-only" } },
    risky: (cmd) => call("exec_command", { cmd, sandbox_permissions: "require_escalated", justification: "To write." }),
    edit: (path) => [call("exec_command", { cmd: `apply_patch <<'END'\n${patchOf(path)}\nEND` })],
  },
};

const agentsAlive = (world) => world.processes().filter(({ args }) => /claude|codex/.test(args.slice(0, 2).join()));

test.each([
  ["claude", "codex"],
  ["codex", "claude"],
])("%s runs, is killed and resumes, and is forked from the middle onto %s", async (name, other) => {
  await using world = await createAgentWorld();
  const { model } = world;
  const { shell } = agents[name];

  // The second call waits, so that it cannot get into the checkpoint of the first.
  model.reply(shell("echo one > a; echo $PWD/a"), shell("sleep 3; echo AFTER-THE-CUT > a"), "Wrote both.");
  const first = await world.json("run", "Write a, twice", "--agent", name, "--name", "s");
  expect(first).toMatchObject({
    status: "completed",
    text: "Wrote both.",
    usage: { inputTokens: 3000, outputTokens: 30 },
  });
  const results = (await world.entries("s")).filter(({ kind }) => kind === "tool_result");
  // Nobody has trusted the hooks in Codex.
  const approximate = name === "codex" || undefined;
  expect(results).toMatchObject([1, 2].map(() => ({ status: "ok", changed: ["a"], approximate })));
  const source = await world.path("s");

  const { command, isAlive } = endless();
  model.reply(shell(`echo begun >> b; ${command}; true`));
  const killed = world.start("run", "Now a long one", "--session", "s");
  await until(async () => isAlive() && (await world.entries("s")).at(-1).toolCalls?.length);
  await killed.kill();
  await until(() => !isAlive() && agentsAlive(world).length === 0);

  model.reply("Resumed.");
  const resumed = await world.json("resume", "s");
  expect(resumed).toMatchObject({ status: "completed", text: "Resumed." });
  expect(model.requests.at(-1)).toMatch(/Wrote both.*was interrupted.*changed these files: b/);
  expect(model.requests.at(-1), "it should have its own session").not.toContain("You are taking over");
  expect(textAt(source, "b")).toBe("begun\n");

  model.reply(agents[other].shell("cat a > copy; echo forked > a"), "Forked.");
  const asked = model.requests.length;
  const forked = await world.json(
    "fork",
    "s",
    "Go another way",
    "--at",
    results[0].seq,
    "--agent",
    other,
    "--name",
    "f",
  );
  expect(forked).toMatchObject({ status: "completed", text: "Forked.", session: { agent: other } });
  const [fork, sent] = [await world.path("f"), model.requests.slice(asked).join()];
  expect(sent).toMatch(/Write a, twice.*echo one > a.*Go another way/);
  for (const secret of ["AFTER-THE-CUT", "Wrote both", "Now a long one", source]) expect(sent).not.toContain(secret);
  expect(["copy", "a", "b"].map((path) => textAt(fork, path))).toEqual(["one\n", "forked\n", undefined]);
  expect([textAt(source, "a"), textAt(world.repo, "a"), agentsAlive(world)]).toEqual(["AFTER-THE-CUT\n", "0\n", []]);

  world.provider.reply("A model took over.");
  expect((await world.json("run", "And you?", "--session", "f", "--model", "chat/qwen3")).text).toBe(
    "A model took over.",
  );
});

test.each(["claude", "codex"])("%s is approved, denied and stopped from another process", async (name) => {
  await using world = await createAgentWorld();
  const { model } = world;
  const { careful, risky } = agents[name];
  writeFiles(world.home, { "agents/careful.yaml": JSON.stringify({ name: "careful", acp: careful }) });
  // The agent ends with the process that it asked in, so it is told to make an approved call again.
  model.reply(risky("touch allowed"), risky("touch allowed"), risky("touch denied"), risky("touch stopped"));

  const first = await world.json("run", "Make three files", "--agent", "careful", "--name", "s", { exit: 3 });
  expect([first.question.text, agentsAlive(world)]).toEqual([expect.stringContaining("touch allowed"), []]);
  expect((await world.json("approve", "s", { exit: 3 })).question.text).toContain("touch denied");
  expect(model.requests.at(-1)).toMatch(/The user has approved.*touch allowed/);
  expect((await world.json("deny", "s", "Pick another name", { exit: 3 })).question.text).toContain("touch stopped");
  expect(model.requests.at(-1)).toContain("Pick another name");
  expect((await world.json("stop", "s")).status).toBe("idle");
  const folder = await world.path("s");
  expect(["allowed", "denied", "stopped"].map((path) => textAt(folder, path))).toEqual(["", undefined, undefined]);
  expect(agentsAlive(world)).toEqual([]);
});

test.each(["claude", "codex"])("an ignored file that %s is allowed to edit is rewound", async (name) => {
  await using world = await createAgentWorld();
  const { model } = world;
  const { careful, edit } = agents[name];
  world.commit({ ".gitignore": ".env\n" });
  writeFiles(world.home, { "agents/careful.yaml": JSON.stringify({ name: "careful", acp: careful }) });
  model.reply("Ready.");
  await world.json("run", "Begin", "--agent", "careful", "--name", "s");
  const folder = await world.path("s");
  writeFiles(folder, { ".env": "mine\n" });

  const calls = edit(join(folder, ".env"));
  model.reply(...calls, calls.at(-1), "Edited.");
  await world.json("run", "Edit it", "--session", "s", { exit: 3 });
  expect(await world.json("approve", "s")).toMatchObject({ status: "completed", text: "Edited." });
  expect([textAt(folder, ".env"), (await world.json("diff", "s")).files]).toEqual(["theirs\n", []]);
  const prompt = (await world.entries("s")).find(({ text }) => text === "Edit it");
  await world.json("rewind", "s", "--to", prompt.seq);
  expect(textAt(folder, ".env")).toBe("mine\n");
});

test("Claude Code writes a file through `offshoot mcp`, set up as `mcp config` says", async () => {
  await using world = await createAgentWorld();
  const { model } = world;
  const { content } = await world.json("mcp", "config", "claude-code");
  model.reply(call("mcp__offshoot__write", { path: "hello", content: "From Claude Code\n" }), "Written.");

  const args = ["--print", "Write hello", "--mcp-config", content, "--allowedTools", "mcp__offshoot__write"];
  expect((await world.plain("claude", ...args)).stdout).toBe("Written.\n");

  const [{ name, title }, ...others] = await world.json("list");
  expect([title, others, textAt(world.repo, "hello")]).toEqual(["claude-code, over MCP", [], undefined]);
  expect(model.requests[0]).toContain("Do all work on this repository with this server's");
  expect(model.requests.at(-1)).toContain(`offshoot merge ${name}`);
  await world.json("merge", name);
  expect(textAt(world.repo, "hello")).toBe("From Claude Code\n");
});

test("Claude Code gives its model the whole of a long result from `offshoot mcp`", async () => {
  await using world = await createAgentWorld();
  const { model } = world;
  const { content } = await world.json("mcp", "config", "claude-code");
  const command = `yes ${"word ".repeat(19)} | head -n 580 > long; printf 'LAST-%s\\n' LINE >> long`;
  model.reply(call("mcp__offshoot__bash", { command }), call("mcp__offshoot__diff", {}), "Read.");
  await world.plain("claude", "--print", "Read it", "--mcp-config", content, "--allowedTools", "mcp__offshoot");
  expect(model.requests.at(-1)).toContain("+LAST-LINE");
});

test("Codex passes the user's variables to a server that is set up as `mcp config` says", async () => {
  await using world = await createAgentWorld({ env: { SHOP_DATABASE: "shop_test" } });
  const { content } = await world.json("mcp", "config", "codex");
  // This program stands in for the server, and only writes down what it was given.
  const standIn = content
    .replace(/^command = .*/m, 'command = "sh"')
    .replace(/^args = .*/m, `args = ["-c", "env > '${world.root}/given'"]`);
  writeFiles(world.env.HOME, { ".codex/config.toml": `${textAt(world.env.HOME, ".codex/config.toml")}\n${standIn}\n` });
  world.model.reply("Hello.");
  await world.plain("codex", "exec", "Hello");
  const given = (await until(() => textAt(world.root, "given"))).split("\n");
  expect(given).toEqual(expect.arrayContaining(["SHOP_DATABASE=shop_test", `OFFSHOOT_HOME=${world.home}`]));
});
