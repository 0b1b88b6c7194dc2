import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { loadedFiles } from "../../src/admin/loaded-files.ts";
import { maxInstructionChars } from "../../src/agents/instructions/load.ts";
import { mentionsIn } from "../../src/core/text/markdown-mentions.ts";
import { open, skill } from "../../src/index.ts";
import { findSession } from "../../src/sessions/find.ts";
import { forkSession } from "../../src/sessions/lifecycle/fork.ts";
import { call, say } from "../support/provider/index.ts";
import { bash, writeFiles } from "../support/world.ts";
import { benchWith, markdown } from "./support.ts";

const marksIn = (text) => text.match(/MARK-[\w-]+/g) ?? [];

test.each([
  ["See @a.md, (@b/c.md) and **@d.md**.", ["a.md", "b/c.md", "d.md"]],
  ["- @my\\ notes.md#style\n@README", ["my notes.md", "README"]],
  ["Mail me@example.md, or run `cat @a.md` or ``a ` @b.md``", []],
  ["```\n@a.md\n```\n  ~~~sh\n@b.md\n  ~~~\n<!-- @c.md\n-->\n@d.md", ["d.md"]],
  ["````\n```\n@a.md\n````\nA lone ` mark\n\n@b.md `x`", ["b.md"]],
])("the imports of %j are %j", (text, paths) => {
  expect(mentionsIn(text).map((mention) => mention.paths.at(-1))).toEqual(paths);
});

const ignored = { ".gitignore": "CLAUDE.local.md\nmine/\n.claude/skills\n.env\nconfig.yml\nnode_modules\n" };
const own = {
  ".claude/CLAUDE.md": "MARK-claude @~/notes/more.md",
  "notes/more.md": "MARK-more",
  ".codex/AGENTS.md": "MARK-codex",
  ".claude/skills/mine/SKILL.md": markdown("description: MARK-own-skill", `Read \${CLAUDE_SKILL_DIR}/steps.md.`),
  ".claude/skills/mine/steps.md": "MARK-steps",
};

test("the model is sent the user's and the project's instructions, each once, and doctor lists them", async () => {
  await using bench = await benchWith(
    {
      ...ignored,
      "AGENTS.md": "\ufeffMARK-agents\r\n@docs/a.md\r\n",
      "CLAUDE.md": "@AGENTS.md\nMARK-root",
      "docs/a.md": "MARK-a @b.md @../AGENTS.md",
      "docs/b.md": "MARK-b @a.md",
      ".claude/CLAUDE.md": "MARK-dot",
      ".claude/rules/style/all.md": "MARK-rule",
      "web/AGENTS.md": "MARK-web",
      "web/ui/AGENTS.md": "MARK-replaced",
      "web/ui/AGENTS.override.md": "MARK-ui",
      "api/AGENTS.md": "MARK-api",
    },
    own,
  );
  writeFiles(bench.home, { "AGENTS.md": "MARK-home", "skills/ours/SKILL.md": markdown("description: MARK-ours", "x") });
  writeFiles(bench.repo, {
    "CLAUDE.local.md": "MARK-local @mine/notes.md",
    "mine/notes.md": "MARK-notes",
    ".claude/skills/hidden/SKILL.md": markdown("description: MARK-ignored-skill", "x"),
  });
  const cwd = join(bench.repo, "web/ui");
  const replies = [call("skill", { name: "mine" }), call("read", { path: "~/.claude/skills/mine/steps.md" })];
  const request = await bench.send("Go", { repo: cwd, replies });
  const expected = "codex claude more home agents a b root dot local notes rule web ui ignored-skill own-skill ours";
  expect(marksIn(request.system)).toEqual(expected.split(" ").map((name) => `MARK-${name}`));
  expect(request.results.map(({ text }) => text).join()).toMatch(
    /in ~\/\.claude\/skills\/mine,.*mine\/steps\.md.*MARK-steps/s,
  );
  expect(bench.notices).toEqual([]);

  await bench.fork("s", "fork", { before: "1" });
  expect((await bench.send("Go", { name: "fork" })).system).toBe(request.system);
  const [instructions, skills] = await loadedFiles({ env: bench.env, cwd });
  expect(instructions.message).toMatch(/^~\/.codex\/AGENTS.md, .* docs\/b.md, .*web\/ui\/AGENTS.override.md$/);
  expect(skills.message).toMatch(/^hidden from .claude\/skills; mine from ~\/.claude\/skills; ours from /);
});

test("nothing outside the repository or secret is sent, and an odd file costs a notice", async () => {
  const chain = Array.from({ length: 7 }, (_, n) => [`deep/${n}.md`, `MARK-deep${n} @${n + 1}.md`]);
  const imports = "../outside.md ~/notes/more.md out.md .env env.md config.yml .git/config gone.md bin.md deep/0.md";
  await using bench = await benchWith({
    ...ignored,
    ...Object.fromEntries(chain),
    ".worktreeinclude": ".env\nconfig.yml\n",
    "AGENTS.md": `${imports.replace(/\S+/g, "@$&")} @alice @types/node`,
    ".claude/rules/long.md": "😀".repeat(maxInstructionChars),
    "CLAUDE.md/file": "",
    "bin.md": "MARK-binary\0",
  });
  writeFiles(bench.root, { "outside.md": "MARK-outside", "user/notes/more.md": "MARK-more" });
  writeFiles(bench.repo, { ".env": "A=MARK-env", "config.yml": "password: MARK-config" });
  symlinkSync(join(bench.root, "outside.md"), join(bench.repo, "out.md"));
  symlinkSync(".env", join(bench.repo, "env.md"));
  symlinkSync("nothing", join(bench.repo, ".claude/CLAUDE.md"));
  bench.commit({});
  mkdirSync(join(bench.env.HOME, ".claude"));
  execFileSync("mkfifo", [join(bench.env.HOME, ".claude/CLAUDE.md")]);

  const { text } = await bench.send("Go");
  expect(marksIn(text)).toEqual([0, 1, 2, 3, 4].map((n) => `MARK-deep${n}`));
  expect(text).toContain("😀…\n\n[Cut short here. Read .claude/rules/long.md for the rest.]");
  const causes = [
    /^~\/.claude\/CLAUDE.md: this is a pipe/,
    ...["../outside.md", "~/notes/more.md", " out.md"].map(
      (name) => new RegExp(`^AGENTS.md: .*${name}: .*out of the rep`),
    ),
    ...[" .env", "env.md", "config.yml"].map((name) => new RegExp(`${name}: .*may hold secrets`)),
    /gone.md does not exist/,
    /bin.md: this is not UTF-8/,
    /^deep\/4.md: deep\/5.md is left out/,
    /^CLAUDE.md: this is a folder/,
    /^.claude\/CLAUDE.md: this link leads to nothing/,
    /long.md: the file is cut short/,
  ];
  expect(causes.filter((cause) => !bench.notices.some((notice) => cause.test(notice)))).toEqual([]);
  expect(bench.notices).toHaveLength(causes.length);
});

test("a program's own agents get no personal file unless they ask", async () => {
  await using bench = await benchWith({ "AGENTS.md": "MARK-project", "mine.yaml": "name: mine" }, own);
  const agents = [
    { name: "plain", tools: [skill] },
    { name: "asks", tools: [skill], personalFiles: true },
  ];
  await using offshoot = await open({ env: bench.env, agents });
  const sent = [];
  for (const agent of ["plain", join(bench.repo, "mine.yaml"), "asks"]) {
    bench.provider.reply(say("Done."));
    await (await offshoot.createSession({ repo: bench.repo, agent })).prompt("Go");
    sent.push(marksIn(bench.provider.requests.at(-1).text).length);
  }
  expect(sent).toEqual([1, 1, 5]);
  expect(bench.provider.requests[0]).toMatchObject({ messages: [{ texts: ["Go"] }], environment: [""] });
});

test("a subfolder's instructions come once, when it is touched, and follow forks, rewinds and compaction", async () => {
  await using bench = await benchWith({
    ...ignored,
    "web/AGENTS.md": "MARK-web @style.md",
    "web/style.md": "MARK-style",
    "web/src/app.ts": "",
    "api/CLAUDE.md": "MARK-api",
    "db/AGENTS.md": "MARK-db",
    ".claude/rules/ts.md": markdown('paths:\n  - "**/*.{ts,tsx}"', "MARK-ts"),
  });
  writeFiles(bench.repo, { "node_modules/x/AGENTS.md": "MARK-package" });
  writeFiles(bench.env.HOME, { ".claude/rules/db.md": markdown("paths: db/**", "@~/sql.md"), "sql.md": "MARK-sql" });
  const read = (path) => call("read", { file_path: path });
  const first = await bench.send("One", { replies: [read("node_modules/x/AGENTS.md/..")] });
  expect(marksIn(first.text)).toEqual([]);
  const second = await bench.send("Two", { replies: [read("web/src/app.ts"), bash("ls web; cd api && ls")] });
  const all = ["MARK-web", "MARK-style", "MARK-ts", "MARK-api"];
  expect(marksIn(second.text)).toEqual(all);

  await bench.fork("s", "fork");
  const forked = await bench.send("Three", { name: "fork", replies: [read("web/src/app.ts")] });
  expect(marksIn(forked.text)).toEqual(all);
  expect([forked.system, forked.messages.slice(0, second.messages.length)]).toEqual([first.system, second.messages]);

  const two = (await bench.show("s")).entries.find(({ text }) => text === "Two");
  await bench.rewind("s", { before: two.seq });
  const again = await bench.send("Four", { replies: [bash("touch $(echo d)b/new")] });
  expect(marksIn(again.text)).toEqual(["MARK-db", "MARK-sql"]);

  await bench.send("x".repeat(200_000), { name: "fork" });
  await bench.compact("fork", "The summary.");
  const compacted = await bench.send("Five", { name: "fork", replies: [read("web/src/app.ts")] });
  expect(compacted.text).toContain("The summary.");
  expect(marksIn(compacted.text)).toEqual(all);
  expect(compacted.text.match(/Today is|The platform is/g)).toHaveLength(2);
});

test("the first message has the date, the platform and git's status, and a later one only a new date", async () => {
  await using bench = await benchWith({ b: "", c: "" });
  await bench.edited("s", "echo 1 > d; git add d; git commit -qm Second; echo 1 > a; git add a; rm b; touch new");
  const { system, environment } = await bench.send("Go");
  const status = "On this session's own branch, which started from main.\nM  a\n D b\n\\?\\? new\nLatest commits:";
  const first = `Today is 20\\d\\d-\\d\\d-\\d\\d\\.\n\nThe platform is .*\n${status}\n\\w+ Second\n\\w+ First$`;
  expect(environment).toEqual([expect.stringMatching(new RegExp(first, "s"))]);
  expect(system).not.toContain("Today is");
  expect((await bench.send("Again")).environment).toEqual([...environment, "", ""]);

  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 24 * 3600_000, shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  expect((await bench.send("Later")).environment.at(-1)).toMatch(/Today is [-\d]+\.$/);
  vi.useRealTimers();

  writeFiles(bench.repo, { c: "mine" });
  const withChanges = await bench.send("Go", { name: "changes", withChanges: true });
  expect(withChanges.environment[0]).toMatch(/main\.\n M c\nLatest commits:\n\w+ First$/);
  await bench.open(async (runtime) =>
    forkSession(runtime, await findSession(runtime, "changes"), { name: "talks", cut: { before: 1 } }),
  );
  expect((await bench.send("Go", { name: "talks" })).environment).toEqual(withChanges.environment);
  expect((await bench.send("Go", { name: "here", here: true })).text).toContain("On the branch main.\n M c\n");
});
