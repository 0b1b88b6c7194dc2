import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { replacementFor } from "../../src/cli/completion/bash-line.ts";
import { expectedAfter } from "../../src/cli/completion/expected.ts";
import { buildProgram } from "../../src/cli/program.ts";
import { findSession } from "../../src/sessions/find.ts";
import { updateSession } from "../../src/store/conversation/sessions.ts";
import { hasTerminal } from "../chat/terminal.ts";
import { createBench } from "../files/bench.ts";
import { has } from "../support/needs.ts";
import { nodeFlags } from "../support/node.ts";
import { models, say } from "../support/provider/index.ts";
import { bash, createWorld, main, textAt, writeFiles } from "../support/world.ts";

test.each([
  ["", expect.arrayContaining(["list", "task"])],
  ["--json show ", "sessions"],
  ["show a ", []],
  ["diff a ", "sessions"],
  ["rm -f a b ", "sessions"],
  ["--session ", "sessions"],
  ["run --name show ", []],
  ["run --attach ", "files"],
  ["merge --into=", "branches"],
  ["resolve a b --take ", ["session", "base"]],
  ["ls --", ["--all", "--help", "--version", "--json"]],
  ["exec a -- ls -", "files"],
  ["enable ", ["claude", "codex"]],
  ["run --agent ", "agents"],
  ["run --agent=./", "files"],
  ["task move ", "tasks"],
  ["task move 1 ", "steps"],
  ["task add --workflow ", "workflows"],
])("after 'offshoot %s'", (line, expected) => {
  const words = line.split(" ");
  const { what } = expectedAfter(buildProgram(), words.slice(0, -1), words.at(-1));
  expect(typeof what === "string" ? what : what.map(({ word }) => word)).toEqual(expected);
});

test("bash is given a word that is quoted as the line needs it", () => {
  expect(replacementFor("it's $x!", "offshoot it", "it")).toBe("it\\'s\\ \\$x\\!");
  expect(replacementFor("it's $x!", "offshoot 'it", "it")).toBe("it'\\''s $x!");
  expect(replacementFor("it's $x!", 'offshoot "it', "it")).toBe(`it's \\$x"\\!"`);
  expect(replacementFor("--into=a:b", "offshoot --into=a:", "")).toBe("b");
});

test("completing makes no store, and says nothing of one that is damaged", async () => {
  await using world = await createWorld({ git: false });
  const complete = () => world.offshoot("complete", "fish", "--", "show", "");
  expect(await complete()).toMatchObject({ code: 0, stdout: "words\n", stderr: "" });
  expect(existsSync(join(world.home, "offshoot.db"))).toBe(false);
  writeFiles(world.home, { "offshoot.db": "This is no database." });
  expect(await complete()).toMatchObject({ code: 0, stdout: "words\n", stderr: "" });
});

test("models, agents and a session's entries are completed, and no provider is asked", async () => {
  await using world = await createWorld({ env: { OPENROUTER_API_KEY: undefined } });
  world.provider.reply(bash("true"), say("Done.", { usage: { input: 5, output: 5 } }));
  await world.json("run", "Fix it", "--name", "fix", "--model", "chat/used");
  await world.json("label", "fix", "1", "start");
  writeFiles(world.home, { "config.yaml": "models: { chat/listed: {} }", "agents/own.yaml": "name: own" });
  const after = async (line) =>
    (await world.offshoot("complete", "fish", "--", ...line.split(" "))).stdout
      .split("\n")
      .slice(1, -1)
      .map((each) => each.trim());

  expect(await after("race --model ")).toEqual([
    models.anthropic,
    "chat/listed",
    "chat/used",
    models.openai,
    models.google,
  ]);
  expect(await after("run --agent ")).toContain("own");
  expect(await after("rewind fi --to ")).toEqual([
    "start",
    expect.stringMatching(/^\d\tFix it$/),
    expect.stringMatching(/^\d\tbash true$/),
    expect.stringMatching(/^\d\tDone.$/),
  ]);
  expect(await after("race go --from=fix --before ")).toEqual(["start", expect.stringMatching(/^\d\tFix it$/)]);
  expect(await after("fork --at ")).toEqual([]);
  expect(world.provider.requests).toHaveLength(2);
});

/** How each shell starts without the machine's settings, and the set-up that the manual gives for it. */
const shells = {
  bash: ["bash --norc", 'eval "$(offshoot completion bash)"'],
  zsh: ["zsh --no-rcs", 'autoload compinit; compinit -uD; eval "$(offshoot completion zsh)"'],
  fish: ["fish --no-config", "offshoot completion fish | source"],
};

describe.skipIf(!hasTerminal)("Tab", () => {
  const session = "é.日本語_1";
  const branch = "odd$(id>ran)`id>ran`;'\"!{a,b}&#";
  const step = "Ask: is it *done*?";
  let bench: Awaited<ReturnType<typeof createBench>>;

  beforeAll(async () => {
    bench = await createBench({ files: { "my notes.md": "" } });
    await bench.create(session);
    await bench.open(async (runtime) => {
      const title = "$(id>ran) `id>ran`: a\ttab,\na line and \x1b[2J";
      await updateSession(runtime.store.db, (await findSession(runtime, session)).id, { title });
    });
    bench.git("branch", branch);
    writeFiles(bench.root, {
      "flow.yaml": JSON.stringify({ name: "flow", steps: [{ name: step }] }),
      // Any command but completion's own only records its arguments.
      "bin/offshoot": `#!/bin/sh
        case $1 in complete | completion) exec "${process.execPath}" ${nodeFlags.join(" ")} "${main}" "$@" ;; esac
        printf '%s\\t' "$@" >>"$LOG"; echo >>"$LOG"`,
    });
    chmodSync(join(bench.root, "bin/offshoot"), 0o755);
    await bench.json("task", "workflow", "--set", join(bench.root, "flow.yaml"));
  });
  afterAll(() => bench[Symbol.asyncDispose]());

  for (const [name, [command, setUp]] of Object.entries(shells)) {
    test.skipIf(!has(name, !spawnSync(name, ["--version"]).error))(`in ${name} gives each name as it is`, async () => {
      const cases = {
        "sho\té\t": ["show", session],
        "merge s --into=odd\t": ["merge", "s", `--into=${branch}`],
        'task move 1 "Ask\t': ["task", "move", "1", step],
        "import my\t": ["import", "my notes.md"],
      };
      const [LOG, PATH] = [join(bench.root, `${name}.log`), `${bench.root}/bin:${bench.env.PATH}`];
      const shell = spawn("script", ["--quiet", "--command", command, "/dev/null"], {
        cwd: bench.repo,
        env: { ...bench.env, LOG, PATH, LANG: "C.UTF-8", TERM: "xterm" },
      });
      let screen = "";
      shell.stdout.on("data", (text) => (screen += text));
      shell.stdin.write([setUp, ...Object.keys(cases).map((keys) => `offshoot ${keys}`), "exit\n"].join("\n"));
      await once(shell, "close");

      const expected = Object.values(cases).map((words) => `${words.join("\t")}\t\n`);
      expect(textAt(LOG), screen).toBe(expected.join(""));
      expect(bench.git("status", "--porcelain")).toBe("");
    });
  }
});
