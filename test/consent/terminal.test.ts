import { describe, expect, test } from "vitest";
import { hasTerminal, keys, openChat } from "../chat/terminal.ts";
import { bash, createWorld, textAt, writeFiles } from "../support/world.ts";
import { after, before, createHereWorld, files, importWithoutFiles, stateOf } from "./support.ts";

test("with no terminal, overwriting the user's ignored files takes --force, and --undo brings them back", async () => {
  await using world = await createHereWorld();
  const preview = await world.offshoot("rewind", "s", "--to", 1, "--dry-run");
  expect(preview.stdout).toContain(
    "need --force, to overwrite or delete these ignored paths in your own folder:\n  .env\n  out\n",
  );
  const refused = await world.offshoot("rewind", "s", "--to", 1, { input: "y\n" });
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/\.env, out\. Nothing was changed.\nHint: .*add --force/),
  });
  expect(stateOf(world)).toEqual(after);

  expect(await world.json("rewind", "s", "--to", 1, "--force")).toMatchObject({ overwrites: [".env", "out"] });
  expect(stateOf(world)).toEqual(before);
  await world.json("rewind", "s", "--undo", "--force");
  expect(stateOf(world)).toEqual(after);

  writeFiles(world.repo, { a: "mine too\n" });
  const { error } = await world.json("rewind", "s", "--to", 1, { exit: 1 });
  expect(error).toMatchObject({ code: "conflict", hint: expect.stringContaining("with --force") });
});

test("progress goes to stderr, and neither into the JSON nor to the model", async () => {
  await using world = await createWorld({ files });
  world.provider.reply(bash("mkdir out; cd out; seq 9000 | xargs touch"), "Made them.");
  const { stdout, stderr } = await world.offshoot("--json", "run", "make them");
  expect(stderr).toMatch(/^Note: Storing out: 9,?000 files/m);
  expect(JSON.parse(stdout).status).toBe("completed");
  expect(stdout + world.provider.requests.at(-1).text).not.toContain("Storing");
});

test("a fork claims the files of its moment only if it has them all", async () => {
  await using world = await createWorld();
  await world.begin("s", "make a pipe", bash("echo 1 > a"), bash("mkfifo pipe"));
  expect((await world.offshoot("fork", "s", "--at", 3)).stdout).toContain("with the files of that moment.");
  expect((await world.offshoot("fork", "s", "--at", 5)).stdout).toMatch(/^Forked \S+ from s at entry 5\.\n/);
  expect(await world.json("fork", "s", "--at", 5)).toMatchObject({ isExact: false });
});

describe.skipIf(!hasTerminal)("on a terminal", () => {
  test("rewind lists the ignored paths, and overwrites them only after a yes", async () => {
    await using world = await createHereWorld();
    for (const [answer, said, state] of [
      [keys.enter, "Nothing was changed.", after],
      [keys.ctrlC, "Nothing was changed.", after],
      ["y\r", "Rewound s to entry 1", before],
    ]) {
      await using terminal = openChat(world, "rewind s --to 1");
      await terminal.sees(/in your own folder:\n {2}\.env\n {2}out\n.*Continue\? \[y\/N\]/s);
      terminal.type(answer);
      await terminal.sees(said);
      expect(await terminal.ended()).toBe(state === before ? 0 : 1);
      expect(stateOf(world)).toEqual(state);
    }
  });

  test("the chat lists them, starts on No, and offers to take back what both changed", async () => {
    await using world = await createHereWorld();
    await using chat = openChat(world, "chat --session s");
    await chat.rests("Changed them.");
    const pick = async () => {
      chat.type("/rewind\r");
      await chat.sees("→ 1 › change them");
      chat.type(keys.enter);
    };
    await pick();
    await chat.sees(/overwritten or deleted:\n +\.env\n +out\n.*Rewind\?.*→ No/s);
    chat.type(keys.enter);
    await chat.rests("Nothing has changed.");
    expect(stateOf(world)).toEqual(after);

    writeFiles(world.repo, { a: "mine too\n", b: "mine alone\n" });
    await pick();
    await chat.sees(/Changed both by s and outside it: a\..*Take those back too\?/s);
    chat.type("y\r");
    await chat.sees(/and so kept: b\..*Rewind\?/s);
    chat.type("y\r");
    await chat.until(() => chat.input === "› change them");
    expect([...stateOf(world), textAt(world.repo, "b")]).toEqual([...before, "mine alone\n"]);

    chat.type("\x15/rewind undo\r");
    await chat.sees(/deleted:\n +\.env\n[^›]*Undo the last rewind\?/);
    chat.type("y\r");
    await chat.rests("The rewind is undone.");
    expect(stateOf(world)).toEqual(["mine too\n", ...after.slice(1)]);
    expect(chat.text).not.toMatch(/--force|force to true/);
  });

  test("the chat says when a fork's files are not of its moment", async () => {
    await using world = await createWorld();
    await importWithoutFiles(world, "theirs");
    await using chat = openChat(world, "chat --session theirs");
    await chat.rests("Done two.");
    chat.type("/fork\r");
    await chat.sees("→ 3 › second");
    chat.type(keys.enter);
    await chat.sees("Forked from theirs.");
    expect(chat.text).toContain("No files were kept with that entry");
  });
});
