import { chmodSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { call, say } from "../support/provider/index.ts";
import { bash, createWorld, textAt, write, writeFiles } from "../support/world.ts";

/** What a person sees, without the figures that depend on the prompt's length or on the clock. */
async function screen(world, ...args) {
  const { code, stdout, stderr } = await world.offshoot(...args);
  return `${stdout}${stderr.replace(/^(?=.)/gm, "[stderr] ")}[exit ${code}]`
    .replace(/[\d.]+K? tokens in, \d+ out/g, "TOKENS")
    .replace(/<?\$0\.\d\d/g, "COST")
    .replace(/just now|\dm ago {2}/g, "just now")
    .replace(/\b[0-9a-f]{7,40}\b/g, (id) => "x".repeat(id.length));
}

test("the main job reads well from end to end", async () => {
  await using world = await createWorld({ files: { "sum.js": "export const sum = (a, b) => a - b;\n" } });
  writeFiles(world.repo, { notes: "mine\n" });
  world.provider.reply(
    bash("seq 12; exit 3"),
    call("edit", { path: "sum.js", old_text: "a - b", new_text: "a + b" }),
    say("It subtracted.\n\nNow it adds."),
  );
  expect(await screen(world, "run", "fix the failing test", "--name", "brave-otter")).toMatchInlineSnapshot(`
    "brave-otter  session/brave-otter · anthropic/claude-sonnet-5-5

       1 › fix the failing test

       2 ● bash seq 12; exit 3
       3 ✗ bash
           … 5 earlier lines
           6
           7
           8
           9
           10
           11
           12
           [Exit code 3.]

       4 ● edit sum.js
           - a - b
           + a + b
       5 ✓ edit
           changed sum.js

       6 ● It subtracted.

           Now it adds.

    Done  3 turns · 1 file changed · TOKENS · COST
      offshoot diff brave-otter               review the work
      offshoot merge brave-otter              land it
      offshoot run --session brave-otter "…"  continue
    [stderr] Note: Your uncommitted changes (notes) were left out. --with-changes brings them along.
    [exit 0]"
  `);
  expect(await screen(world, "label", "brave", 3, "before the fix")).toMatchInlineSnapshot(`
    "Entry 3 of brave-otter is now also 'before the fix'.
    [exit 0]"
  `);
  expect(await screen(world, "fork", "brave", "--at", "before the fix", "--name", "calm-heron")).toMatchInlineSnapshot(`
    "Forked calm-heron from brave-otter at entry 3, with the files of that moment.
      offshoot run --session calm-heron "…"  prompt it
      offshoot path calm-heron               get its folder
    [exit 0]"
  `);
  expect(await screen(world, "show", "calm")).toMatchInlineSnapshot(`
    "calm-heron  session/calm-heron · anthropic/claude-sonnet-5-5 · forked at entry 3 · idle

       1 › fix the failing test

       2 ● bash seq 12; exit 3
       3 ✗ bash
           … 5 earlier lines
           6
           7
           8
           9
           10
           11
           12
           [Exit code 3.]
           label before the fix
    [exit 0]"
  `);
  expect(await screen(world, "diff", "calm", "brave")).toMatchInlineSnapshot(`
    "diff --git a/sum.js b/sum.js
    index xxxxxxx..xxxxxxx 100644
    --- a/sum.js
    +++ b/sum.js
    @@ -1 +1 @@
    -export const sum = (a, b) => a - b;
    +export const sum = (a, b) => a + b;
    [exit 0]"
  `);
  expect(await screen(world, "diff", "brave", "--stat")).toMatchInlineSnapshot(`
    "modified  +1  -1  sum.js
    1 file, +1 -1
    [exit 0]"
  `);
  expect(await screen(world, "merge", "brave")).toMatchInlineSnapshot(`
    "Merged brave-otter into main, as xxxxxxxxxx, with 1 file:
      sum.js
    [exit 0]"
  `);
  expect(await screen(world, "rewind", "brave", "--before", 1)).toMatchInlineSnapshot(`
    "Rewound brave-otter to its start, and changed 1 file:
      sum.js
    Work that has been merged stays merged; undo that with git if you need to.
    1 command ran since then. Anything done outside the sandbox is not taken back.
    The prompt that came next:
      fix the failing test
      offshoot rewind brave-otter --undo  return to how it just was
    [exit 0]"
  `);
  expect(await screen(world, "tree")).toMatchInlineSnapshot(`
    "brave-otter                    idle     fix the failing test
    ├─ at 0: xxxxxxxxxxxxxxxxxxxx  rewound  6 entries: fix the failing test
    └─ at 3: calm-heron            idle     fix the failing test

    To see or fork what a rewind left, give its id to show or fork as --at.
    [exit 0]"
  `);
  expect((await screen(world, "list")).replace(/ {2,}/g, " | ")).toMatchInlineSnapshot(`
    "NAME | STATUS | ACTIVE | COST | TITLE
    calm-heron | idle | just now | (fork of brave-otter) fix the failing test
    brave-otter | idle | just now | COST | fix the failing test
    [exit 0]"
  `);
  expect(await screen(world, "search", "subtracted")).toMatchInlineSnapshot(`
    "SESSION      ENTRY                 TEXT
    brave-otter  xxxxxxxxxxxxxxxxxxxx  It subtracted. Now it adds.
    [exit 0]"
  `);
  expect(await screen(world, "resume")).toMatchInlineSnapshot(`
    "Nothing to resume: brave-otter is idle.
      offshoot run --session brave-otter "…"  continue
    [exit 0]"
  `);
});

test("text from a model, a tool or a file's name cannot drive the terminal", async () => {
  await using world = await createWorld();
  const hostile = "\x1b]0;title\x07\x1b[2J\x9b31m\rover";
  world.provider.reply(
    write(`name${hostile}`, `content${hostile}\n`),
    call(`tool${hostile}`, {}),
    bash("cat name*"),
    say(`reply${hostile}`),
  );
  const commands = [
    ["run", `prompt${hostile}`, "--name", "s"],
    ["show", "s", "--full"],
    ["show", "s", "--json"],
    ["list"],
    ["tree"],
  ];
  for (const args of [
    ...commands,
    ["search", "prompt"],
    ["diff", "s"],
    ["diff", "s", "--stat"],
    ["merge", "s"],
    ["show", hostile],
  ]) {
    const { stdout, stderr } = await world.offshoot(...args);
    expect(stdout + stderr, args[0]).toContain("over");
    expect(
      [...(stdout + stderr)].filter((char) => "\x1b\x07\x9b\r".includes(char)),
      args.join(" "),
    ).toEqual([]);
  }
  expect((await world.entries("s")).at(-1).text).toBe(`reply${hostile}`);
});

test("a piped diff applies, CRLF and all", async () => {
  await using world = await createWorld({ files: { "dos.txt": "one\r\ntwo\r\n" } });
  await world.begin("s", "go", write("dos.txt", "one\r\n2\r\n"), write("new file.txt", "no newline"));
  writeFiles(world.root, { patch: (await world.offshoot("diff", "s")).stdout });
  world.git("apply", "../patch");
  expect([textAt(world.repo, "dos.txt"), textAt(world.repo, "new file.txt")]).toEqual(["one\r\n2\r\n", "no newline"]);
});

test("a prompt of - comes from stdin, and its first line is the title", async () => {
  await using world = await createWorld();
  world.provider.reply(say("Done."));
  const { session } = await world.json("run", "-", { input: "\ufeffFirst line\r\nsecond `line` $HOME\n" });
  expect(session).toMatchObject({ title: "First line", name: expect.stringMatching(/^[a-z]+-[a-z]+$/) });
  expect(world.provider.requests[0].prompt).toBe("First line\r\nsecond `line` $HOME");
  expect((await world.json("show", session.id.slice(0, 6))).session.name).toBe(session.name);
});

test("list and search keep to this repository unless told otherwise", async () => {
  await using world = await createWorld();
  world.git("clone", "--quiet", ".", "../other");
  await world.begin("older", "about badgers", bash("echo a\necho wombat | tr w c"));
  await world.begin("newer", "about herons");
  world.provider.reply(say("Done."));
  await world.json("run", "more badgers", "--name", "elsewhere", { cwd: "../other" });

  const names = async (...args) =>
    (await world.json(...args)).map((found) => found.name ?? `${found.sessionName}:${found.seq}`);
  expect(await names("list")).toEqual(["newer", "older"]);
  expect(await names("list", "--all")).toEqual(["elsewhere", "newer", "older"]);
  expect(await names("search", "Badgers")).toEqual(["older:4", "older:1"]);
  expect(await names("search", "more badgers", "--all")).toEqual(["elsewhere:1"]);
  expect([await names("search", "wombat"), await names("search", "combat")]).toEqual([["older:2"], ["older:3"]]);
  expect(await names("search", '"unbalanced AND (NEAR*')).toEqual([]);

  await world.json("fork", "older", "--at", 3, "--name", "heir");
  await world.json("rm", "older");
  expect(await world.json("search", "badgers")).toMatchObject([
    { sessionName: "heir", seq: 1, snippet: "about badgers" },
  ]);
});

describe("doctor", () => {
  test("passes a sound set-up, and prints no key", async () => {
    await using world = await createWorld();
    const report = await world.json("doctor");
    expect(report.checks.map(({ name }) => name)).toEqual(["git", "keys", "store", "size", "confinement", "settings"]);
    expect(report.ok).toBe(true);
    expect(JSON.stringify(report)).not.toContain(world.env.ANTHROPIC_API_KEY);
  });

  test("reports every fault at once, each with its remedy", async () => {
    await using world = await createWorld();
    writeFiles(world.home, { "offshoot.db": "Not a database. ".repeat(50), "config.yaml": "modle: x\n" });
    const env = { PATH: world.root, ANTHROPIC_API_KEY: undefined, OFFSHOOT_CONFINE: "on" };
    const { checks } = await world.json("doctor", { env, exit: 1 });
    expect(checks.map(({ status, message, hint }) => [status, `${message} ${hint}`])).toEqual(
      [/Install git/, /ANTHROPIC_API_KEY/, /backup/, /bubblewrap|Linux/, /model/].map((remedy) => [
        "error",
        expect.stringMatching(remedy),
      ]),
    );
  });
});

test("the demo needs no key, really kills and resumes, and leaves a repository whose test passes", async () => {
  await using world = await createWorld({ git: false });
  const bare = Object.fromEntries(Object.keys(world.provider.env).map((name) => [name, undefined]));
  // Node seems to lie beside a git that is not the user's, and that fails.
  const node = join(world.root, "bin/node");
  const preload = `process.execPath = ${JSON.stringify(node)}; delete process.env.NODE_OPTIONS;`;
  writeFiles(world.root, { "bin/git": "#!/bin/sh\nexit 1\n", "move-node.cjs": preload });
  chmodSync(join(world.root, "bin/git"), 0o755);
  symlinkSync(process.execPath, node);
  const NODE_OPTIONS = `--require ${JSON.stringify(join(world.root, "move-node.cjs"))}`;
  const { code, stdout, stderr } = await world.start("demo", "--json", {
    env: { ...bare, OFFSHOOT_MODEL: undefined, TMPDIR: world.root, NODE_OPTIONS },
  }).done;
  expect([code, stderr]).toEqual([0, expect.stringContaining("The model in this demo is scripted")]);

  const { repository, sessions } = JSON.parse(stdout);
  const results = (await world.entries(sessions[0])).filter(({ kind }) => kind === "tool_result");
  expect(results.map(({ status }) => status)).toEqual(["error", "ok", "ok", "ok", "interrupted", "error"]);
  expect(results[2]).toMatchObject({ changed: [], changedLocal: ["node_modules"] });
  expect(stderr.match(/"version": "\d/g)).toEqual(['"version": "2', '"version": "1']);
  expect(world.git("ls-files", "node_modules", { cwd: repository })).toBe("");
  expect(await world.json("exec", sessions[0], "--", process.execPath, "test.js", { exit: 1 })).toEqual({
    exitCode: 1,
  });
  expect(await world.json("exec", sessions[1], "--", process.execPath, "test.js")).toEqual({ exitCode: 0 });
  expect(world.git("diff", "main", `session/${sessions[1]}`, { cwd: repository })).toBe("");
  expect(world.git("diff", "--name-only", "main~", "main", { cwd: repository })).toBe("duration.js");

  // The README opens with a fork of this session. A line "…" there stands for lines that are left out.
  await world.json("rename", sessions[0], "brave-otter");
  const [, shown] = /^```console\n(.*?)^```/ms.exec(textAt(fileURLToPath(new URL("../../README.md", import.meta.url))));
  const commands = [...shown.matchAll(/^\$ offshoot (.*)\n([^$…]*)(…?)/gm)];
  expect(commands).toHaveLength(3);
  for (const [, args, printed, isCut] of commands) {
    const { stdout } = await world.offshoot(...args.split(" "));
    expect(isCut ? stdout.slice(0, printed.length) : stdout).toBe(printed);
  }
});
