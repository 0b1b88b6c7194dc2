import { describe, expect, test } from "vitest";
import { call, hang } from "../support/provider/index.ts";
import { bash, createWorld, textAt, write, writeFiles } from "../support/world.ts";
import { startChat } from "./in-process.ts";
import { keys } from "./terminal.ts";

describe("!command", () => {
  test("runs in the session's folder, starts no run, and reaches the model masked", async () => {
    await using world = await createWorld({ files: { a: "0\n", ".gitignore": ".env\n" } });
    await using chat = await startChat(world);
    const folder = await chat.host.session.path();
    writeFiles(folder, { a: "by hand\n" });
    const secret = "printf 'API_TOKEN=sk-live-%s\\n' 0123456789abcdef | tee .env";
    await chat.send(`!echo 1 > a\necho "key:$ANTHROPIC_API_KEY:"; ${secret}; exit 3`, "[Exit code 3.]");
    expect(chat.text).toMatch(
      /! echo 1 > a\n {2}echo .*\n {2}key::\n {2}API_TOKEN=\[secret:API_TOKEN.*\n.*\n {2}\[It changed a, .env.\]/,
    );
    expect([textAt(folder, "a"), textAt(world.repo, "a")]).toEqual(["1\n", "0\n"]);
    expect(world.provider.requests).toEqual([]);
    expect(await chat.host.session.entries()).toMatchObject([
      { kind: "note", byHand: true, changed: ["a"] },
      { kind: "note", byHand: true, changed: ["a"], changedLocal: [".env"], runId: null },
    ]);

    world.provider.reply("I saw it.");
    await chat.send("why?", "I saw it.");
    const { text, prompt } = world.provider.requests[0];
    expect(text).toMatch(
      /The user ran this command.*\n\$ echo 1 > a\n> echo .*API_TOKEN=\[secret:.*\[Exit code 3\.\]/s,
    );
    expect(text + chat.text).not.toContain("sk-live-0123");
    expect(prompt).toBe("why?");
    expect((await world.offshoot("show", "s")).stdout).toContain("$ echo 1 > a");
    // What the command overwrote has an entry of its own.
    expect(textAt(await (await chat.host.session.fork({ at: 1 })).path(), "a")).toBe("by hand\n");
  });

  test("streams, and Esc stops it and hands back what was typed meanwhile", async () => {
    await using world = await createWorld();
    await using chat = await startChat(world);
    await chat.send("!vim a", /needs a terminal.*offshoot exec s -- vim a/s);
    chat.type("\x15!echo $((6 * 7)) | tee half; sleep 600\r");
    await chat.sees(/ {4}42\n.*Running · Esc to stop/s);
    chat.type("now fix it\r!ls\r");
    chat.type(keys.escape);
    await chat.rests("42\n  [Stopped before it finished.]\n  [It changed half.]");
    expect(chat.input).toBe("now fix it");
    expect(chat.text).toContain("Up brings back: !ls");

    world.provider.reply(hang("Thinking"));
    chat.type(keys.enter);
    await chat.sees("Thinking");
    chat.type("!touch b\r");
    await chat.sees("! cannot be used during a run.");
    expect(chat.input).toBe("!touch b");
  });
});

test("fork and rewind reach each tool call, and say what it changed", async () => {
  await using world = await createWorld();
  world.provider.reply(
    write("one", "1\n"),
    bash("echo 2 > two"),
    call("read", { path: "a" }),
    "Made both.",
    "Next.",
    "Forked.",
  );
  await using chat = await startChat(world, { columns: 39 });
  await chat.send("make two files", "Made both.");
  await chat.send("more", "Next.");
  chat.type("/fork\r");
  await chat.sees("→  9 › more");
  expect(chat.text).toContain(
    "   1 › make two files\n   3 ± write one\n   5 ± bash echo 2 > two\n   7   read a\n   8   Made both.",
  );
  chat.type(`\x1b[Z${keys.down}`);
  expect(chat.text).toMatch(/→ {2}3 ± write one.*\n {2}changed one\n/s);
  chat.type(keys.enter);
  await chat.sees(/1 file will differ.*two.*Fork\?/s);
  await chat.send("y", "Forked from s.");
  const folder = await chat.host.session.path();
  expect([textAt(folder, "one"), textAt(folder, "two"), chat.input]).toEqual(["1\n", undefined, ""]);
  await chat.send("go on", "Forked.");
  expect(world.provider.requests.at(-1).calls.map(({ name }) => name)).toEqual(["write"]);

  await chat.send("/resume s", /Next\..*Next\./s);
  await chat.send("/rewind 99", "There is no step '99'.");
  chat.type("\x15/rewind 5\r");
  await chat.sees("Rewind?");
  await chat.send("y", "Rewound.");
  expect((await chat.host.session.entries()).at(-1)).toMatchObject({ seq: 5, changed: ["two"] });
});

test("/clear keeps the files and the old conversation, and Esc stops /compact", async () => {
  await using world = await createWorld();
  world.provider.reply(write("kept", "1\n"), "The word is zebra.", hang("A summ"), "No idea.");
  await using chat = await startChat(world);
  await chat.send("/clear", "There is nothing to clear.");
  await chat.send("pick a word", "zebra");
  chat.type("/compact\r");
  await world.provider.received(3);
  chat.type(keys.escape);
  await chat.rests("/compact was stopped.");
  expect((await chat.host.session.entries()).map(({ kind }) => kind)).not.toContain("compaction");

  await chat.send("/clear", "'offshoot show s' prints it, and /fork 4 continues it.");
  await chat.send("which word?", "No idea.");
  expect(world.provider.requests.at(-1).text).not.toMatch(/zebra|pick a word/);
  expect(textAt(await chat.host.session.path(), "kept")).toBe("1\n");
  world.provider.reply("It was zebra.");
  await chat.send("/fork 4", "Forked from s.");
  await chat.send("which word?", "It was zebra.");
  expect(world.provider.requests.at(-1).text).toContain("The word is zebra.");
});

test("/agent and /thinking stay with the session, and go on to a new one", async () => {
  await using world = await createWorld();
  writeFiles(world.home, { "agents/terse.yaml": "name: terse\ndescription: few words\nprompt: Be very terse.\n" });
  writeFiles(world.env.HOME, {
    ".claude/agents/auditor.md": "---\nname: auditor\ndescription: finds risks\n---\nAudit.",
  });
  await using chat = await startChat(world);
  chat.type("/agent\r");
  await chat.sees(/terse +few words.*→ default +current/s);
  expect(chat.text).toMatch(/auditor +finds risks/);
  await chat.send("ter", "The agent is now terse.");
  await chat.send("/thinking hard", "There is no level 'hard'.");
  await chat.send("\x17high", "Thinking is now high.");
  world.provider.reply("One.", "Two.");
  await chat.send("/new", "It keeps what you chose: the agent terse, high thinking.");
  await chat.send("hello", "One.");
  expect((await world.offshoot("run", "--session", "s", "hello")).code).toBe(0);
  for (const { system, body } of world.provider.requests) {
    expect(system).toContain("Be very terse.");
    expect(JSON.stringify(body)).toContain('"effort":"high"');
  }
  expect(world.provider.requests).toHaveLength(2);
});

test("/sync brings in the base branch, and names the conflicts", async () => {
  await using world = await createWorld();
  await using chat = await startChat(world);
  await chat.send("/sync", "already has all that is on main");
  const folder = await chat.host.session.path();
  writeFiles(folder, { a: "ours\n" });
  writeFiles(world.repo, { a: "theirs\n", b: "new\n" });
  world.git("add", "-A");
  world.git("commit", "-m", "Theirs");
  await chat.send("/sync", /Merged main into the session.*Conflicts are left in 1 file:\n +a\n/s);
  expect([textAt(folder, "a"), textAt(folder, "b")]).toEqual([expect.stringContaining("<<<<<<<"), "new\n"]);
  expect(chat.text).toMatch(/Told the model: The user merged.*…\n/);
  expect(chat.text).not.toContain("takes theirs");
  chat.type("\x0f");
  expect(chat.text).toMatch(/takes\s+theirs/);
});

test("commands in Markdown files are offered, and sent as their prompts", async () => {
  await using world = await createWorld({
    files: { a: "0\n", ".claude/commands/git/review.md": "Review @a for $ARGUMENTS." },
  });
  writeFiles(world.env.HOME, {
    ".claude/commands/commit.md":
      "---\ndescription: my own way\nargument-hint: [scope]\n---\nCommit $ARGUMENTS: !`cat a`",
    ".claude/commands/empty.md": "",
  });
  await using chat = await startChat(world);
  await chat.send("/help", /empty\.md.*there is no prompt.*\/user:commit \[scope\]\n +my own way/s);
  world.provider.reply("Reviewed.", "Committed.");
  chat.type("/rev");
  await chat.sees("→ /git:review");
  await chat.send("\tbugs", "Reviewed.");
  expect(world.provider.requests[0].prompt).toBe('Review @a for bugs.\n\n<file name="a">\n0\n</file>');
  chat.type("/user:c\r");
  expect(chat.input).toBe("/user:commit ");
  await chat.send("docs", "Committed.");
  expect(world.provider.requests[1].prompt).toBe("Commit docs: 0");
  expect(chat.text.match(/there is no prompt/g)).toHaveLength(1);
  await chat.send("/nothing like it", "There is no command /nothing.");
  expect(chat.input).toBe("/nothing like it");
});

test("an approval can always allow a prefix, until /allowed revokes it", async () => {
  await using world = await createWorld();
  writeFiles(world.home, { "agents/careful.yaml": "name: careful\napprove: [bash]\n" });
  world.provider.reply(bash("git status"), bash("git status --short"), "Clean.", bash("git status"), "Denied.");
  await using chat = await startChat(world, { agent: "careful" });
  chat.type("check\r");
  await chat.sees("Always allow git status");
  await chat.send("a", "Clean.");
  expect(await chat.host.session.allowed()).toEqual([{ tool: "bash", prefix: "git status" }]);
  chat.type("/allowed\r");
  await chat.sees("→ commands that start with 'git status'");
  await chat.send("", "You will be asked again");
  chat.type("again\r");
  await chat.sees("Allow this call?");
  await chat.send("always ask me", "Denied.");
  expect(world.provider.requests.at(-1).results.at(-1).text).toContain("always ask me");
});

test("/model lists what the providers offer, and no model that lacks its key", async () => {
  const lists = { anthropic: { data: [{ id: "claude-new" }] } };
  await using world = await createWorld({ provider: { lists }, env: { OPENAI_API_KEY: "" } });
  writeFiles(world.home, { "config.yaml": "model: openai/gpt-keyless\n" });
  await using chat = await startChat(world);
  chat.type("/model\r");
  await chat.sees(/→ anthropic\/claude-sonnet\S+ +current\n +anthropic\/claude-new\n/);
  expect(chat.text).not.toContain("keyless");
  await chat.send("new", "The model is now anthropic/claude-new.");
});

test("no typed word allows every command, and Esc keeps a reason that was being typed", async () => {
  await using world = await createWorld();
  writeFiles(world.home, { "agents/careful.yaml": "name: careful\napprove: [bash]\n" });
  world.provider.reply(bash("touch b && touch c"), bash("touch d && touch e"), bash("touch f && touch g"), "Done.");
  await using chat = await startChat(world, { agent: "careful" });
  chat.type("go\r");
  await chat.sees("Always allow any command");
  chat.type("always\r");
  await chat.sees(/touch d.*Allow this call\?/s);
  chat.type(`oops${keys.ctrlC}use the script`);
  chat.type(keys.escape);
  await chat.rests("The run was stopped.");
  expect([chat.input, await chat.host.session.allowed()]).toEqual(["use the script", []]);
  chat.type(keys.enter);
  await chat.sees(/touch f.*Allow this call\?/s);
  await chat.send(keys.up, "Done.");
  expect(await chat.host.session.allowed()).toEqual([{ tool: "bash" }]);
});

test("text that a command would drop or misread comes back", async () => {
  await using world = await createWorld();
  await using chat = await startChat(world);
  await chat.send("/new fix the login", "/new takes nothing after it.");
  expect(chat.input).toBe("/new fix the login");
  await chat.send("\x15/commit --amend", "There is no flag --amend here.");
  expect(chat.input).toBe("/commit --amend");
  chat.type("\x15/thinking\rthink about it\r");
  await chat.sees("How hard");
  chat.type(keys.escape);
  await chat.rests();
  expect([chat.input, world.provider.requests]).toEqual(["think about it", []]);
});

test("/commit shows the model's draft, and commits only what was agreed to", async () => {
  await using world = await createWorld();
  await using chat = await startChat(world);
  const last = () => world.git("log", "-1", "--format=%B", "session/s");
  await chat.send("/commit", "There is nothing to commit.");
  const folder = await chat.host.session.path();
  writeFiles(folder, { a: "zebra\n" });
  world.provider.reply(hang(), "Name one\n\nIt had none.", "Name it\n\nIt had none.", "Name two", "Name three");

  chat.type("/commit\r");
  expect((await world.provider.received(1)).text).toContain("+zebra");
  chat.type(keys.escape);
  await chat.rests("/commit was stopped.");

  // The Enter that ends a message is not taken for a yes, and what counted on the commit does not run without it.
  chat.type("/commit\r/merge");
  await chat.sees(/│ Name one\n│\n│ It had none\..*Commit 1 file with this message\?/s);
  chat.type(keys.enter);
  await chat.send("n", "Nothing has changed.");
  expect([chat.input, last(), textAt(world.repo, "a")]).toEqual(["/merge", "First", "0\n"]);

  chat.type("\x15/commit\r");
  await chat.sees(/│ Name it.*→ Yes/s);
  await chat.send("e");
  expect([chat.input, last()]).toEqual(["/commit Name it\n\nIt had none.", "First"]);
  await chat.send(" Now it has.", "Committed 1 file to session/s");
  expect(last()).toBe("Name it\n\nIt had none. Now it has.");

  writeFiles(folder, { b: "1\n" });
  chat.type("/commit\r");
  await chat.sees(/│ Name two.*→ Yes/s);
  writeFiles(folder, { late: "1\n" });
  await chat.send("y", /Name two.*Error: /s);
  expect([chat.input, last()]).toEqual(["/commit Name two", expect.stringContaining("Name it")]);

  chat.type("\x15/commit\r");
  await chat.sees("Commit 2 files with this message?");
  await chat.send("", "Committed 2 files");
  expect(last()).toBe("Name three");
});
