import { statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { hookedAgents } from "../../src/drivers/hooks/agents.ts";
import { commandLineOf } from "../../src/drivers/terminal/arguments.ts";
import { scratchFolder } from "../support/commands.ts";
import { textAt, writeFiles } from "../support/world.ts";

const [claude, codex] = [hookedAgents.claude, hookedAgents.codex].map(commandLineOf);
const ours = { hooks: [{ command: 'run "it"', timeout: 3 }] };
const words = (text) => text.split(" ").filter(Boolean);

function planFor(conversation = undefined) {
  const cwd = scratchFolder();
  return { hooks: { Stop: [ours] }, conversation, settingsFile: join(cwd, "merged.json"), cwd };
}

test.each([
  ["claude", "-p hello --model opus", "-p hello --model opus", false],
  ["claude", "--resume abc --model opus", "--model opus", true],
  ["claude", "--resume=abc --fork-session -p", "-p", true],
  ["claude", "-r --verbose", "--verbose", true],
  ["claude", "-c hello", "hello", true],
  ["claude", "-p -- --continue", "-p -- --continue", false],
  ["codex", "exec hello", "exec hello", false],
  ["codex", "resume abc -m big", "-m big", true],
  ["codex", "exec resume --last", "exec", true],
  ["codex", "fork --all", "", true],
  ["codex", "--profile resume", "--profile resume", false],
  ["codex", "exec -- resume", "exec -- resume", false],
  ["codex", "-i shot.png --search", "--search", false],
  ["codex", "-i one.png two.png --search", "--search", false],
])("'%s %s' is restarted with '%s'; chooses a conversation: %s", (name, args, rest, chooses) => {
  const commandLine = commandLineOf(hookedAgents[name]);
  expect(commandLine.withoutConversation(words(args))).toEqual(words(rest));
  expect(commandLine.choosesConversation(words(args))).toBe(chooses);
});

describe("Claude Code", () => {
  test.each([
    [{ id: "ID", isNew: true }, ["--session-id", "ID"]],
    [{ id: "ID", isNew: false }, ["--resume", "ID"]],
    [undefined, []],
  ])("is given the conversation %j before the user's arguments", (conversation, opening) => {
    const plan = planFor(conversation);
    expect(claude.add(["-p", "Go"], plan)).toEqual(["--settings", plan.settingsFile, ...opening, "-p", "Go"]);
  });

  const theirs = { model: "opus", hooks: { Stop: [{ hooks: [{ command: "mine" }] }] } };
  test.each([
    [["--settings", JSON.stringify(theirs)]],
    [["--settings=theirs.json"]],
    [["--settings", "{}", "--settings", "theirs.json"]],
  ])("gets the user's settings and the hooks in one private file, from %j", (args) => {
    const plan = planFor();
    writeFiles(plan.cwd, { "theirs.json": JSON.stringify(theirs) });
    expect(claude.add([...args, "Go"], plan)).toEqual(["--settings", plan.settingsFile, "Go"]);
    expect(JSON.parse(textAt(plan.settingsFile))).toEqual({ ...theirs, hooks: { Stop: [...theirs.hooks.Stop, ours] } });
    expect(statSync(plan.settingsFile).mode & 0o777).toBe(0o600);
  });

  test.each([
    ["absent.json", "there is no file"],
    ['{"model":', "not a JSON object"],
  ])("is not started with the settings %s", (settings, problem) => {
    expect(() => claude.add(["--settings", settings], planFor())).toThrow(problem);
  });
});

test.each([
  ["-m big Go", "resume ID -m big Go HOOKS"],
  ["-m exec", "resume ID -m exec HOOKS"],
  ["-- -Go", "resume ID HOOKS -- -Go"],
  ["exec --json Go", "exec --json Go HOOKS resume ID"],
  ["e -- -Go", "e HOOKS resume ID -- -Go"],
])("'codex %s' is resumed as 'codex %s'", (args, expected) => {
  const hooks = ["-c", 'hooks.Stop=[{hooks=[{command="run \\"it\\"",timeout=3}]}]'];
  const withHooks = (text) => words(text).flatMap((word) => (word === "HOOKS" ? hooks : word));
  expect(codex.add(words(args), planFor({ id: "ID", isNew: false }))).toEqual(withHooks(expected));
  expect(codex.add(words(args), planFor())).toEqual(withHooks(expected.replace("resume ID", "")));
});

test("Codex keeps the hooks that the user gives for an event, of which it takes only the last list", () => {
  const args = codex.add(["exec", "-c", 'hooks.Stop=[{hooks=[{command="mine"}]}]', "Go"], planFor());
  expect(args.findLast((arg) => arg.startsWith("hooks.Stop="))).toMatch(
    /^hooks.Stop=\[\{hooks=\[\{command="mine"\}\]\},\{.*run/,
  );
});
