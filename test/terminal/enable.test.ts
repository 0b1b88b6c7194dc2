// `enable` and `disable`, and the plain `claude` that they have recorded.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { gate } from "../runs/support.ts";
import { agents, createAgentWorld, hasAgents } from "../support/agents/world.ts";
import { hang } from "../support/provider/index.ts";
import { createWorld, textAt, until, writeFiles } from "../support/world.ts";
import { linesOf } from "./support.ts";

const settingsFiles = { claude: ".claude/settings.local.json", codex: ".codex/hooks.json" };
const withHook = (command) => ({ env: { MINE: "1" }, hooks: { Stop: [{ hooks: [{ type: "command", command }] }] } });

describe.each(Object.entries(settingsFiles))("enable %s", (agent, file) => {
  test("leaves git status as it was, and disable leaves no trace", async () => {
    await using world = await createWorld();
    const exclusions = textAt(world.repo, ".git/info/exclude");
    expect(await world.json("enable", agent)).toMatchObject({ changed: true, file: join(world.repo, file) });
    expect(JSON.parse(textAt(world.repo, file)).hooks).toHaveProperty("PreToolUse");
    expect(world.git("status", "--porcelain")).toBe("");
    expect(await world.json("enable", agent)).toMatchObject({ changed: false });

    expect(await world.json("disable", agent)).toMatchObject({ changed: true });
    expect(existsSync(join(world.repo, file, ".."))).toBe(false);
    expect(textAt(world.repo, ".git/info/exclude")).toBe(exclusions);
  });

  test("keeps the user's settings, hooks and indentation", async () => {
    await using world = await createWorld();
    const theirs = withHook("echo mine");
    const text = `${JSON.stringify(theirs, null, "\t")}\n`;
    writeFiles(world.repo, { [file]: text });
    const status = world.git("status", "--porcelain");
    await world.json("enable", agent);
    const { env, hooks } = JSON.parse(textAt(world.repo, file));
    expect([env, hooks.Stop.length, hooks.Stop[0]]).toEqual([theirs.env, 2, theirs.hooks.Stop[0]]);
    expect(world.git("status", "--porcelain")).toBe(status);
    await world.json("disable", agent);
    expect(textAt(world.repo, file)).toBe(text);
  });

  test("refuses where the file could not be kept out of git, or its folder is a file", async () => {
    await using world = await createWorld({ files: { ".gitignore": `!/${file}\n` } });
    const exclusions = textAt(world.repo, ".git/info/exclude");
    expect((await world.offshoot("enable", agent)).stderr).toContain("could be committed");
    writeFiles(world.repo, { [dirname(file)]: "" });
    expect((await world.offshoot("enable", agent)).stderr).toContain("is not a folder");
    expect(textAt(world.repo, ".git/info/exclude")).toBe(exclusions);
  });

  test("changes no file that is damaged or tracked", async () => {
    await using world = await createWorld();
    for (const text of ['{"hooks": ', "[]", '{"hooks": {"Stop": "echo"}}']) {
      writeFiles(world.repo, { [file]: text });
      for (const command of ["enable", "disable"]) {
        const { code, stderr } = await world.offshoot(command, agent);
        expect([code, textAt(world.repo, file)]).toEqual([2, text]);
        expect(stderr).toContain(`${file} cannot be used`);
      }
    }
    world.commit({ [file]: "{}\n" });
    const { code, stderr } = await world.offshoot("enable", agent);
    expect([code, world.git("status", "--porcelain")]).toEqual([1, ""]);
    expect(stderr).toMatch(new RegExp(`is tracked by git[^]*offshoot ${agent}.*--here`));
  });
});

test.skipIf(!hasAgents)("plain claude is recorded while that is enabled, and is closed before a rewind", async () => {
  await using world = await createAgentWorld();
  const { model } = world;
  writeFiles(world.repo, { [settingsFiles.claude]: JSON.stringify(withHook(`echo ran >> ${world.root}/their-hook`)) });
  await world.json("enable", "claude");

  const { open, opened } = gate();
  model.reply(agents.claude.shell("echo one > a"), hang("Wrote a.", opened));
  const running = world.plain("claude", "-p", "Write a");
  await until(() => model.requests.length === 2);
  const [{ name }] = await world.json("list");
  await until(async () => (await world.entries(name)).length >= 3);
  expect(await world.offshoot("rewind", name, "--to", 1)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("Close it first"),
  });
  open();
  expect(await running).toMatchObject({ code: 0, stdout: "Wrote a.\n" });
  await until(() => world.processes().length === 0);
  expect(linesOf(await world.entries(name))).toEqual(["user Write a", "assistant", "ok [a]", "assistant Wrote a."]);
  expect([textAt(world.repo, "a"), textAt(world.root, "their-hook")]).toEqual(["one\n", "ran\n"]);
  await world.json("rewind", name, "--to", 1);
  expect(textAt(world.repo, "a")).toBe("0\n");

  await world.json("disable", "claude");
  model.reply("Not recorded.");
  expect(await world.plain("claude", "-p", "And now?")).toMatchObject({ code: 0, stdout: "Not recorded.\n" });
  expect([(await world.json("list")).length, textAt(world.root, "their-hook")]).toEqual([1, "ran\nran\n"]);
});
