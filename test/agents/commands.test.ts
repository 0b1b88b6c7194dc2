import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { listCommands } from "../../src/agents/commands/list.ts";
import { templateOf } from "../../src/agents/commands/template.ts";
import { trust } from "../../src/agents/trust.ts";
import { say } from "../support/provider/index.ts";
import { writeFiles } from "../support/world.ts";
import { benchWith, markdown } from "./support.ts";

const partsOf = (body, typed, more = {}) =>
  templateOf({ name: "c", body, format: "claude", path: "c.md", argumentNames: [], ...more }, typed);

test.each([
  ["Fix $ARGUMENTS now", 'a "b c"', 'Fix a "b c" now'],
  ["$2 then $1", '"b c" it\'s', "it's then b c"],
  ["$1 then $0", "a b", "b then a"],
  ["$ARGUMENTS[1] for $5 or $100, not \\$1", "a b", "b for $5 or $100, not $1"],
  ["Say $1 and $2", "$2 $&", "Say $2 and $&"],
  ["Review.", "the parser", "Review.\n\nARGUMENTS: the parser"],
  ["Review $ARGUMENTS.", "", "Review ."],
  ["Do $ARGUMENTS", "!`id` @a.md", "Do !`id` @a.md"],
  ["Fix $issue in $HOME", "12", "Fix 12 in $HOME", { argumentNames: ["issue"] }],
  ["Open $FILE for $$5 !`id`", 'FILE="a b"', "Open a b for $$5 !`id`", { format: "codex" }],
  ["$1,$2.", "a", "a,.", { format: "codex" }],
])("%j with %j is %j", (body, typed, expected, more) => {
  const texts = partsOf(body, typed, more).map(({ text }) => text ?? "(not text)");
  expect(texts.join("")).toBe(expected);
});

test("a Codex prompt says which of its values are missing", () => {
  expect(() => partsOf("$FILE $FOCUS", "FILE=a", { format: "codex" })).toThrow("/c needs a value for FOCUS.");
});

test.each([
  ["printf '<%s>' $ARGUMENTS", "a; echo $(id)", "<a;><echo><$(id)>"],
  ['printf "<%s>" "x $ARGUMENTS"', '"; echo `id` *', '<x "; echo `id` *>'],
  ["printf '<%s>' '$1' $2", "a'b *", "<a'b><*>"],
  ["echo x y | awk '{printf $1}'", "z", "x"],
  ['printf %s "$(printf %s $1)"', "$(id)", "$(id)"],
])("in the shell command %s, %j stays text", (script, typed, expected) => {
  const { run } = partsOf(`!\`${script}\``, typed).find((part) => part.run);
  expect(execFileSync("sh", ["-c", run], { encoding: "utf8" })).toBe(expected);
});

test("commands are listed from every folder, and a damaged one costs only a line", async () => {
  await using bench = await benchWith(
    {
      ".claude/commands/git/commit.md": markdown("description: Commit: now\nargument-hint: [why] [who]", "Commit."),
      ".claude/commands/mine.md": "From the repository.",
      ".claude/commands/open.md": "---\ndescription: x\n",
      ".claude/commands/binary.md": "\0\0",
      ".claude/skills/deploy/SKILL.md": markdown("description: Ship\ndisable-model-invocation: true", "Deploy."),
      ".claude/skills/quiet/SKILL.md": markdown("description: Facts\nuser-invocable: false", "Facts."),
      ".offshoot/commands/ours.md": "\ufeff# Ours\r\nText",
    },
    { ".claude/commands/mine.md": "My own.", ".codex/prompts/draft.md": "Draft it." },
  );
  const at = (name) => join(bench.repo, ".claude/commands", name);
  execFileSync("mkfifo", [at("pipe.md")]);
  mkdirSync(at("folder.md"));
  symlinkSync("nothing", at("dangling.md"));
  symlinkSync(join(bench.env.HOME, ".gitconfig"), at("out.md"));
  symlinkSync(".", at("loop"));
  const { commands, problems } = await listCommands({ home: bench.home, repository: bench.repo }, bench.env);
  expect(commands.map(({ name, description, argumentHint }) => [name, description, argumentHint])).toEqual([
    ["deploy", "Ship", ""],
    ["git:commit", "Commit: now", "[why] [who]"],
    ["mine", "My own.", ""],
    ["ours", "Ours", ""],
    ["prompts:draft", "Draft it.", ""],
  ]);
  expect(problems.join("\n")).toMatch(
    /binary.md: .*not UTF-8.*dangling.md: .*nothing.*folder.md: .*folder.*open.md, line 1: .*never closed.*out.md: .*out of the repository.*pipe.md: .*pipe/s,
  );
});

test("a repository's shell commands run only while its file is trusted, in the session's folder", async () => {
  const file = ".claude/commands/git/state.md";
  await using bench = await benchWith({ [file]: "Saw: !`echo $1 > ran; cat ran; exit 3`" });
  expect((await bench.send("/state one")).prompt).toContain("was not run here");
  expect(bench.notices.join()).toContain(`The shell commands in ${file} are not run`);
  expect((await trust(bench.home, bench.repo, bench.env)).files).toEqual([file]);
  expect((await bench.send("/git:state $(id)")).prompt).toBe("Saw: $(id)\n[Exit code 3.]");
  expect([await bench.path("s"), bench.repo].map((folder) => existsSync(join(folder, "ran")))).toEqual([true, false]);
  writeFiles(bench.repo, { [file]: "Saw: !`echo changed`" });
  expect((await bench.send("/state")).prompt).toContain("was not run here");
});

test("a command's files come from the session, and never from outside or from a secret", async () => {
  await using bench = await benchWith(
    {
      ".gitignore": ".env\ndb.yml\n",
      ".worktreeinclude": ".env\ndb.yml\n",
      ".claude/commands/look.md": "Read @$1. Not `@a`, me@a, @.env, @db.yml, @~/style.md or @../x.md",
    },
    { ".claude/commands/own.md": "Follow @~/style.md and !`echo ran`", "style.md": "My style." },
  );
  writeFiles(bench.repo, { ".env": "A=hush", "db.yml": "password: hush" });
  await bench.edited("s", "echo edited > b");
  const { prompt } = await bench.send("/look b");
  expect(prompt).toMatch(/^Read @b\. [^\n]*\n\n<file name="b">\nedited\n<\/file>$/);
  expect(bench.notices.join("\n")).toMatch(/\.env: .*secrets.*db.yml: .*secrets.*style.md.*out of the repository/s);
  expect((await bench.send("/own")).prompt).toMatch(/and ran\n\n<file name="~\/style.md">\nMy style\./);
  expect((await bench.send("/usr is full")).prompt).toBe("/usr is full");
});

test("offshoot run expands a command for a new session", async () => {
  await using bench = await benchWith({}, { ".claude/commands/fix.md": "Fix issue $1 in !`cat a`." });
  bench.provider.reply(say("Done."));
  expect((await bench.json("run", "/fix 12")).session.title).toBe("/fix 12");
  expect(bench.provider.requests[0].prompt).toBe("Fix issue 12 in 0.");
});
