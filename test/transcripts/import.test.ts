import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, utimesSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { DatabaseSync } from "@photostructure/sqlite";
import { describe, expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { searchSessions } from "../../src/sessions/history/search.ts";
import { forkSession } from "../../src/sessions/lifecycle/fork.ts";
import { findTranscripts } from "../../src/transcripts/discover.ts";
import { StagedImport } from "../../src/transcripts/stage.ts";
import { refused } from "../files/bench.ts";
import { userState } from "../files/disk.ts";
import { models } from "../support/provider/index.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { textAt, writeFiles } from "../support/world.ts";
import { claude, codex, jsonl, pi, stories, zstd } from "./samples.ts";
import { createDock } from "./support.ts";

const search = (dock, words) => dock.open((runtime) => searchSessions(runtime, words));
const textsOf = async (dock, name) => (await dock.show(name)).entries.flatMap((e) => (e.kind === "note" ? [] : e.text));
/** Long enough to take several transactions. */
const longChat = () => pi.chat(...Array.from({ length: 250 }, (_, n) => `turn ${n}`));

test("each program's transcript goes on from its compaction, and a fork from before that has all, on any model", async () => {
  await using dock = await createDock();
  for (const [index, story] of Object.values(stories).entries()) {
    const [name, model] = [`s${index}`, Object.values(models)[index]];
    const { session } = await dock.import(dock.file(name, story), { name });
    const request = await dock.ask(name, { model });
    expect(request.text).toMatch(/The port is 81.*Make it 82.*Made\..*was imported from.*Go on/s);
    expect(request.text).not.toContain("café");

    await dock.open((runtime) => forkSession(runtime, session, { name: `f${index}`, cut: { at: 5 } }));
    const earlier = await dock.ask(`f${index}`, { model });
    expect(earlier.calls.map(({ args }) => args)).toEqual([{ path: "a" }, { path: "b" }]);
    expect(earlier.results.map(({ text }) => text)).toEqual([
      expect.stringContaining("81"),
      expect.stringContaining("no b"),
    ]);
    expect(earlier).toMatchObject({ images: [{ mediaType: "image/png" }], reasoning: [] });
    expect(earlier.text).not.toContain("Make it 82");
  }
  const found = (await search(dock, "café")).map(({ sessionName }) => sessionName);
  expect(found.sort()).toEqual(["f0", "f1", "f2", "f3", "s0", "s1", "s2", "s3"]);
});

test("it has today's files, uncommitted ones too but not the transcript, and a rewind returns to those", async () => {
  await using dock = await createDock();
  writeFiles(dock.repo, { a: "today\n", "chat.jsonl": jsonl(pi.chat("one", "two", "three", "four")) });
  const before = userState(dock);
  await dock.import("chat.jsonl", { name: "s" });
  expect(dock.notices).toEqual([expect.stringContaining("today's files, not those of its turn")]);
  expect(await dock.changed("s")).toEqual(["a"]);

  await dock.run("s", "echo later > a");
  await dock.rewind("s", { at: 2 });
  expect(textAt(await dock.path("s"), "a")).toBe("today\n");
  expect(userState(dock)).toMatchObject({ files: before.files, index: before.index });
});

describe.each(dialects)("on %s", (dialect) => {
  test("the same transcript makes no second copy, one that has grown adds only what is new, and one removed comes back", async () => {
    await using database = await createDatabase(dialect);
    await using dock = await createDock({ env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl } });
    const file = dock.file("t", pi.chat("one", "two"));
    const [first, second] = await Promise.all([dock.import(file, { name: "s" }), dock.import(file, { name: "s" })]);
    expect([first.isNew, second.isNew].sort()).toEqual([false, true]);
    const resaved = dock.file("copy", `\ufeff${jsonl(pi.chat("one", "two")).replaceAll("\n", "\r\n")}`);
    expect(await dock.import(resaved)).toMatchObject({ isNew: false, session: { id: first.session.id } });

    dock.file("t", pi.chat("one", "two", "three\0", "four"));
    const grown = await dock.import(file, { name: "grown" });
    expect(grown.session.forkedFrom).toEqual({ sessionId: first.session.id, seq: 2 });
    expect(await textsOf(dock, "s")).toEqual(["one", "two"]);
    await dock.remove("s");
    expect(await textsOf(dock, "grown")).toEqual(["one", "two", "three␀", "four"]);
    expect(await search(dock, "two")).toMatchObject([{ sessionName: "grown" }]);

    await dock.remove("grown");
    expect(await dock.import(file, { name: "again" })).toMatchObject({ isNew: true, session: { forkedFrom: null } });
    await dock.gc();
    expect(await textsOf(dock, "again")).toHaveLength(4);
    expect(await search(dock, "two")).toMatchObject([{ sessionName: "again" }]);
    await dock.remove("again");
    await dock.gc();
    expect(await dock.count("entries")).toBe(0);
  });
});

test("a refusal leaves nothing, however late it comes", async () => {
  await using dock = await createDock();
  const late = dock.file("late", [...longChat(), pi.message("bad", "e249", "user", {})]);
  await refused(dock.import(late), "bad_input", "line 252: the message has no content");
  await refused(dock.import(dock.file("empty", [pi.header()])), "bad_input", "holds no conversation");
  await refused(dock.import("nowhere"), "not_found", "There is no file nowhere");
  await refused(dock.import(dock.root), "bad_input", "is a folder");
  await refused(dock.import(late, { model: "nobody/m" }), "model_unavailable", "unknown provider");
  expect([await dock.count("entries"), await dock.count("threads"), await dock.names()]).toEqual([0, 0, []]);
});

test("an import that is killed shows nowhere, and the next one or gc clears what it left", async () => {
  await using dock = await createDock();
  const file = dock.file("t", longChat());
  for (const [point, clear] of [
    ["import_batch_stored", () => dock.gc()],
    ["import_staged", () => refused(dock.import(dock.file("empty", [pi.header()])), "bad_input", "no conversation")],
  ]) {
    expect(await dock.offshoot("import", file, { env: { OFFSHOOT_CRASH_AT: point } })).toMatchObject({
      signal: "SIGKILL",
    });
    expect(await dock.count("entries")).toBeGreaterThan(0);
    expect([await dock.names(), await search(dock, "turn")]).toEqual([[], []]);
    await clear();
    expect(await dock.count("entries")).toBe(0);
  }
});

test("an import under way lets others write, and outlives their rm and gc", async () => {
  await using dock = await createDock();
  await dock.open(async (runtime) => {
    await using stage = await StagedImport.open(runtime, { path: dock.repo, gitDir: join(dock.repo, ".git") });
    const head = { runId: null, checkpointId: null, changed: [], changedLocal: [], createdAt: 0 };
    const last = await stage.addEntry({ kind: "user", text: "staged", id: "one", ...head }, undefined, Infinity);
    await dock.create("other");
    await dock.remove("other");
    await dock.gc();
    const settings = { agent: { name: "default" }, model: models.chat };
    await stage.establish({ name: "s", title: "", settings, forkedFrom: null, branchIn: null }, last, "digest");
  });
  expect(await textsOf(dock, "s")).toEqual(["staged"]);
});

test("the command needs no key, reads a pipe, prints no escape, and never runs the call that a transcript ends on", async () => {
  await using dock = await createDock();
  const fifo = join(dock.root, "pipe");
  execFileSync("mkfifo", [fifo]);
  const keyless = Object.fromEntries(
    [...Object.keys(dock.provider.env), "OFFSHOOT_MODEL"].map((name) => [name, undefined]),
  );
  const importing = dock.offshoot("import", fifo, "--name", "s", { env: keyless });
  const call = pi.call("c", "bash", { command: "touch ran" });
  await writeFile(fifo, jsonl([...pi.chat("Fix\x1b]0;title\x07 it"), pi.reply("r", "e0", "Running.", call)]));
  expect(await importing).toMatchInlineSnapshot(`
    {
      "code": 0,
      "signal": null,
      "stderr": "Note: A transcript holds no files, so every imported entry has today's files, not those of its turn.
    ",
      "stdout": "s  session/s · none/yet · 4 entries
    Imported from pi: Fix it
      offshoot show s               read it
      offshoot run --session s "…"  continue it
    ",
    }
  `);

  expect((await dock.show("s")).session.status).toBe("idle");
  const request = await dock.ask("s");
  expect(request.results).toMatchObject([{ isError: true, text: expect.stringContaining("has no result") }]);
  expect(existsSync(join(await dock.path("s"), "ran"))).toBe(false);
  expect((await dock.show("s")).session.model).toBe(models.anthropic);
});

test("the transcripts of this folder are found, newest first, and none of another's or a subagent's", async () => {
  await using dock = await createDock();
  const [cwd, dashed] = [dock.repo, dock.repo.replaceAll("/", "-")];
  const rollout = (words, meta) => jsonl([codex.row("session_meta", { id: "t", cwd, ...meta }), codex.user(words)]);
  const files = {
    [`.pi/agent/sessions/-${dashed}--/1.jsonl`]: jsonl([pi.header({ cwd }), pi.user("u", null, "In pi")]),
    [`.claude/projects/${dashed}-sub/2.jsonl`]: jsonl([claude.user("u", null, "In Claude", { cwd: `${cwd}/sub` })]),
    [`.codex/sessions/2026/03/01/${codex.name("t", "s")}`]: rollout("In Codex"),
    [`.codex/sessions/2026/03/01/${codex.name("t")}`]: rollout("Reverted"),
    [`.codex/sessions/2026/03/01/${codex.name("u")}`]: rollout("A subagent", { parent_thread_id: "t" }),
    [`.claude/projects/${dashed}-2/3.jsonl`]: jsonl([claude.user("u", null, "Next door", { cwd: `${cwd}-2` })]),
    [`.claude/projects/${dashed}/damaged.jsonl`]: "{",
  };
  writeFiles(dock.env.HOME, files);
  for (const [age, path] of Object.keys(files).entries()) utimesSync(join(dock.env.HOME, path), 9000 - age, 9000 - age);
  mkdirSync(join(cwd, "sub"));
  const found = await findTranscripts({ env: dock.env, cwd: join(cwd, "sub") });
  expect(found.map(({ from, title }) => `${from}: ${title}`)).toEqual([
    "pi: In pi",
    "Claude Code: In Claude",
    "Codex: In Codex",
  ]);
  expect((await dock.json("import", { exit: 2 })).error.message).toContain(
    `3 transcripts; the newest is ${found[0].path}`,
  );

  await using offshoot = await open({ env: dock.env });
  const [, chosen] = await offshoot.findTranscripts({ repo: cwd });
  const session = await offshoot.importSession(chosen.path, { repo: cwd, name: "s" });
  expect(await session.info()).toMatchObject({ name: "s", title: "In Claude", branch: "session/s" });
  expect(await session.export(join(dock.root, "s.md"))).toMatchObject({ format: "markdown" });
  expect(textAt(dock.root, "s.md")).toContain("> In Claude");
});

test("Codex's compressed and older files are found once each, and import", async () => {
  await using dock = await createDock();
  const rollout = (id, cwd, words) => [jsonl([codex.row("session_meta", { id, cwd })]), jsonl([codex.user(words)])];
  const older = (id, context, words) =>
    jsonl(
      codex.olderFile(
        id,
        [`<environment_context>\n${context}\n</environment_context>`, words].map((text) => codex.message("user", text)),
      ),
    );
  const [header, prompt] = rollout("f", dock.repo, "After a long header");
  writeFiles(join(dock.env.HOME, ".codex/sessions/2026/03/01"), {
    [`${codex.name("a")}.zst`]: zstd(rollout("a", dock.repo, "Packed")),
    [`${codex.name("b")}.zst`]: zstd(rollout("b", dock.repo, "Stale copy")),
    [codex.name("b")]: rollout("b", dock.repo, "Plain").join(""),
    [codex.name("c")]: older("c", `<cwd>${dock.repo}</cwd>`, "Older"),
    [`${codex.name("d")}.zst`]: zstd([older("d", `Current working directory: ${dock.repo}`, "Oldest")]),
    [`${codex.name("e")}.zst`]: zstd(rollout("e", "/elsewhere", "Next door")),
    [`${codex.name("f")}.zst`]: zstd([" ".repeat(100_000), " ".repeat(100_000), header, prompt]),
    [`${codex.name("g")}.zst`]: "damaged",
  });
  const found = await findTranscripts({ env: dock.env, cwd: dock.repo });
  expect(found.map(({ title }) => title).sort()).toEqual(["After a long header", "Older", "Oldest", "Packed", "Plain"]);
  for (const { path, title } of found) expect((await dock.import(path)).session.title).toBe(title);
});

test("after a cleared context, the session has all of the history and the model only what followed", async () => {
  await using dock = await createDock();
  const rows = [
    claude.user("1", null, "Plan the move"),
    claude.block("2", "1", "m1", "Planned."),
    claude.user("3", null, "Implement the plan"),
    claude.block("4", "3", "m2", "Implemented."),
  ];
  await dock.import(dock.file("t.jsonl", rows), { name: "s" });
  const { text } = await dock.ask("s");
  expect(text).toContain("Implement the plan");
  expect(text).not.toMatch(/Plan the move|Planned/);
  expect((await dock.show("s")).entries.slice(0, 2)).toMatchObject([{ text: "Plan the move" }, { text: "Planned." }]);
});

test("OpenCode's sessions are found in its database, and import as their exports do", async () => {
  await using dock = await createDock();
  const folder = join(dock.env.HOME, ".local/share/opencode");
  mkdirSync(folder, { recursive: true });
  using db = new DatabaseSync(join(folder, "opencode.db"));
  db.exec(`pragma journal_mode = wal;
    create table session (id, parent_id, directory, title, revert, time_updated);
    create table message (id, session_id, time_created, data);
    create table part (id, message_id, session_id, data)`);
  const insert = (table, ...values) =>
    db.prepare(`insert into ${table} values (${values.map(() => "?")})`).run(...values);
  const { info, messages } = JSON.parse(stories.OpenCode);
  insert("session", info.id, null, dock.repo, info.title, JSON.stringify(info.revert), 1000);
  insert("session", "ses_subagent", info.id, dock.repo, "", null, 1000);
  insert("session", "ses_next_door", null, `${dock.repo}-2`, "", null, 1000);
  for (const [time, message] of [...messages.entries()].reverse()) {
    const { id, ...data } = message.info;
    insert("message", id, info.id, time, JSON.stringify(data));
    for (const [n, part] of message.parts.entries()) insert("part", n, id, info.id, JSON.stringify(part));
  }

  const found = await findTranscripts({ env: dock.env, cwd: dock.repo });
  expect(found).toMatchObject([{ from: "OpenCode", title: "Find the café's port" }]);
  const { session } = await dock.import(found[0].path);
  expect(await dock.import(dock.file("t", stories.OpenCode))).toMatchObject({
    isNew: false,
    session: { id: session.id },
  });
  await refused(dock.import(join(folder, "opencode.db/ses_gone")), "not_found", "has no session ses_gone");
  db.exec("drop table part");
  await refused(dock.import(found[0].path), "bad_input", "cannot be read as OpenCode's database");
});

/** Files that the programs themselves wrote. They are not part of this repository, and are read if they lie beside it. */
const recorded = fileURLToPath(new URL("../../../shared/transcripts", import.meta.url));

test.skipIf(!existsSync(recorded))("recorded transcripts have in their context what their table says", async () => {
  await using dock = await createDock();
  const files = readdirSync(recorded, { recursive: true }).filter(
    (path) => /\.jsonl?$/.test(path) && !/subagent/.test(path),
  );
  const wordsIn = (cell) => cell.match(/[a-z]+-[a-z]+-\d+/g) ?? [];
  const rows = textAt(recorded, "README.md")
    .split("\n")
    .map((line) => line.split("|"))
    .filter((cells) => cells[2]?.includes("`"));
  expect(rows.length).toBeGreaterThan(0);
  for (const [index, [, , names, present, absent]] of rows.entries()) {
    const file = files.find((path) => path.includes(names.split("`")[1]));
    await dock.import(join(recorded, file), { name: `s${index}` });
    const { text } = await dock.ask(`s${index}`, { model: Object.values(models)[index % 4] });
    const said = (await dock.show(`s${index}`)).entries.map((entry) => entry.text).join("\n");
    for (const word of wordsIn(present)) expect(text, file).toContain(word);
    for (const word of [...wordsIn(absent), "vendor text"]) expect(text + said, file).not.toContain(word);
  }
});
