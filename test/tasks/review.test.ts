// Comments keep to their lines while the work changes under them, and conflicts are settled as they were shown.
import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { splitAtMarkers } from "../../src/sandbox/merging/conflicts/markers.ts";
import { followLines } from "../../src/tasks/review/follow-lines.ts";
import { sectionsOf, settledText, withEndingsOf } from "../../web/src/conflicts/choices.ts";
import { say } from "../support/provider/index.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { textAt, writeFiles } from "../support/world.ts";
import { createBoard, gate, refused } from "./board.ts";

const numbered = (from, to) => Array.from({ length: to - from + 1 }, (_, at) => `line ${from + at}\n`).join("");
const twins = "function one() {\n  return null;\n}\nfunction two() {\n  return null;\n}\n";

let board: Awaited<ReturnType<typeof createBoard>>;
beforeAll(async () => {
  board = await createBoard({ files: { "a.txt": numbered(1, 40), "moved.txt": numbered(101, 120) } });
});
afterAll(() => board?.[Symbol.asyncDispose]());

const folderOf = async ({ id }) => (await board.tasks.environment(id)).repos[0].worktree_path;

test("comments reach the model with their present lines, after edits, a sync and a rename", async () => {
  const { tasks, provider, world } = board;
  const task = await board.add("Review");
  const { id } = await board.work(
    task,
    "Edit",
    "sed -i 's/^line 10$/ten/; s/^line 30$/thirty/' a.txt; mv moved.txt first.txt",
  );
  expect(await board.client.sessions.countFiles(id, { at: 4 })).toEqual({ files: 2 });
  const folder = await folderOf(task);
  writeFiles(folder, { "twins.js": twins, "size.py": "import os\nx = 1\nprint()\n", "gone.txt": "soon gone\n" });
  const { checkpoint } = await tasks.diff(task.id);
  const comment = (path, line, body, more = {}) => tasks.addComment(task.id, { path, line, body, checkpoint, ...more });
  await comment("twins.js", 2, "Why null?");
  await comment("size.py", 2, "Name it.");
  await comment("gone.txt", 1, "Needed?");
  await comment("first.txt", 5, "Was fine.", { side: "old" });
  await comment("first.txt", 6, "Check this.");
  await refused(comment("a.txt", 1, "Where?", { checkpoint: "other" }), 404, "checkpoint");

  writeFiles(folder, {
    "twins.js": twins.slice(twins.indexOf("function two")),
    "size.py": "import os\ny = 2\nprint()\n",
  });
  await board.work(task, "More", "sed -i '1i top' a.txt first.txt; mv first.txt second.txt; rm gone.txt");
  // The reviewer's page still shows the diff from before those edits.
  await comment("a.txt", 30, "All of it.", { start_line: 10 });
  await comment("a.txt", 10, "Digits, please.", { side: "old" });
  world.commit({ "a.txt": `${numbered(1, 5)}from main\n${numbered(6, 40)}` });
  await tasks.sync(task.id);

  // Archiving frees the folder, and the versions that comments are anchored in must outlast that.
  for (const archived of [true, false]) await tasks.update(task.id, { archived });
  const places = (await tasks.diff(task.id)).comments;
  expect(places.map(({ path, line, outdated }) => `${path} ${outdated ? "outdated" : line}`)).toEqual([
    ...["twins.js outdated", "size.py outdated", "gone.txt outdated"],
    ...["second.txt 5", "second.txt 7", "a.txt 32", "a.txt 11"],
  ]);
  provider.reply("Done.");
  await tasks.sendComments(task.id, {});
  await board.atRest(task.id);
  const fence = (text) => `\`\`\`\n${text}\n\`\`\``;
  const changed = "lines that have changed since this comment";
  const parts = [
    ["### a.txt, line 11, as it was before the changes", fence("line 10"), "Digits, please."],
    ["### a.txt, lines 12 to 32", fence(`ten\n${numbered(11, 29)}thirty`), "All of it."],
    [`### gone.txt, ${changed}`, fence("soon gone"), "Needed?"],
    ["### second.txt, line 5, as it was before the changes", fence("line 105"), "Was fine."],
    ["### second.txt, line 7", fence("line 106"), "Check this."],
    [`### size.py, ${changed}`, fence("x = 1"), "Now in their place, at line 2:", fence("y = 2"), "Name it."],
    [`### twins.js, ${changed}`, fence("  return null;"), "Why null?"],
  ];
  const { prompt } = provider.requests.at(-1);
  expect(prompt.slice(prompt.indexOf("###"))).toBe(parts.flat().join("\n\n"));
});

test("a line that a diff has paired with a look-alike is not followed", () => {
  const [before, after] = [
    ["one", "}", "two", "}"],
    ["three", "}", "four"],
  ];
  expect(followLines(before, after, Int32Array.of(-1, 1, -1), { start: 1, end: 2 })).toBeUndefined();
  const moved = followLines(before, ["new", ...before], Int32Array.of(-1, 0, 1, 2, 3), { start: 3, end: 4 });
  expect(moved).toEqual({ start: 4, end: 5, isIntact: true });
});

test.each(dialects)(
  "on %s, comments that a stop withdrew are unsent again, and only the preface is handed back",
  async (dialect) => {
    await using database = await createDatabase(dialect);
    await using board = await createBoard({ env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl } });
    const { tasks, provider, client } = board;
    const task = await board.add("Stop");
    const session = await board.work(task, "Edit", "echo new > new.txt");
    await tasks.addComment(task.id, { path: "new.txt", line: 1, body: "Why?" });
    const [held, seen] = [gate(), provider.requests.length];
    provider.reply(() => held.opened.then(() => say("Late.")));
    await client.sessions.prompt(session.id, "Think");
    await provider.received(seen + 1);
    await tasks.sendComments(task.id, { message: "Nearly." });
    expect(await tasks.get(task.id)).toMatchObject({ unsent_comments: 0 });
    expect(await client.sessions.stop(session.id)).toMatchObject({ cancelled: ["Nearly."] });
    held.open();
    expect(await board.atRest(task.id)).toMatchObject({ unsent_comments: 1 });

    provider.reply("Because.");
    await tasks.sendComments(task.id, {});
    expect(await board.atRest(task.id)).toMatchObject({ unsent_comments: 0 });
    expect(JSON.stringify(provider.requests.at(-1).body).match(/Why\?/g)).toHaveLength(1);
  },
);

test("each kind of conflict is shown, and is settled only as it was shown", async () => {
  const { tasks, world, client, provider } = board;
  const dos = (first, last) => `\ufeff${first}\n${numbered(1, 9)}${last}\n`.replaceAll("\n", "\r\n");
  const large = (word) => `${word}\n${"x\n".repeat(600_000)}`;
  world.commit({ "dös.txt": dos("a", "z"), picture: "\0", doomed: "old\n", large: large("old") });
  const task = await board.add("Conflicts");
  const { id } = await board.work(task, "Edit", "chmod +x dös.txt");
  const folder = await folderOf(task);
  writeFiles(folder, { "dös.txt": dos("my a", "my z"), picture: "\0mine", doomed: "edited\n", large: large("mine") });
  rmSync(join(world.repo, "doomed"));
  world.commit({ "dös.txt": dos("their a", "their z"), picture: "\0", large: large("theirs") });
  world.commit({ picture: "\0theirs" });
  await tasks.sync(task.id);

  const shown = (path) => client.sessions.conflict(id, path);
  const settle = (path, { checkpoint }, how) =>
    client.sessions.resolve(id, { paths: [path], reviewed: checkpoint, ...how });
  const [text, picture, doomed] = [await shown("dös.txt"), await shown("picture"), await shown("doomed")];
  expect(picture).toMatchObject({ parts: null, sides: { session: { kind: "binary", bytes: 5 }, base: { bytes: 7 } } });
  expect(doomed).toMatchObject({ parts: null, sides: { session: { text: "edited\n" }, base: { kind: "absent" } } });
  expect(await shown("large")).toMatchObject({ parts: null, now: { kind: "large" } });
  await refused(shown("a.txt"), 404, "has no conflict in a.txt");

  const [first, last] = sectionsOf(text.parts);
  expect(last).toMatchObject({ session: "my z\r\n", base: "their z\r\n" });
  expect(settledText(text.parts, { [last.key]: { take: "both" } })).toBeUndefined();
  const choices = { [first.key]: { take: "base" }, [last.key]: { take: "edit", text: "y\nz" } } as const;
  await refused(settle("dös.txt", text, { text: text.now.text }), 400, "still has conflict markers");
  await refused(settle("dös.txt", text, { text: "", take: "base" }), 400, "one way");
  await settle("dös.txt", text, { text: settledText(text.parts, choices) });
  expect(textAt(folder, "dös.txt")).toBe(dos("their a", "y\nz"));
  expect(statSync(join(folder, "dös.txt")).mode & 0o100).toBe(0o100);

  writeFiles(folder, { picture: "\0by hand" });
  await refused(settle("picture", picture, { take: "base" }), 409, "has changed since its conflicts were shown");
  expect(textAt(folder, "picture")).toBe("\0by hand");
  expect(await settle("doomed", doomed, { take: "base" })).toEqual({ resolved: ["doomed"], conflicts: ["large"] });
  await refused(settle("dös.txt", text, { text: "again" }), 400, "has no conflict");
  await settle("large", doomed, { take: "session" });

  provider.reply("Seen.");
  await client.sessions.prompt(id, "Look");
  await board.atRest(task.id);
  expect(JSON.stringify(provider.requests.at(-1).body)).toContain("settled the conflicts in dös.txt by editing it");
  await tasks.merge(task.id, { squash: true });
  expect(textAt(world.repo, "dös.txt")).toBe(dos("their a", "y\nz"));
});

test("a settled file keeps text that looks like markers, and gains no line ending", async () => {
  const { tasks, client, world } = board;
  const example = "<<<<<<< HEAD\nyours\n=======\ntheirs\n>>>>>>> topic\n";
  const texts = (who) => ({ guide: `<<< é\n${example}${numbered(1, 8)}${who}`, dos: `a\r\nb\r\n${who}` });
  const files = (who) => {
    const { guide, dos } = texts(who);
    return { "guide.side": guide, "guide.text": guide, "dos.side": dos, "dos.text": dos };
  };
  world.commit(files("old"));
  const task = await board.add("Guides");
  const { id } = await board.work(task, "Look");
  const folder = await folderOf(task);
  writeFiles(folder, files("mine"));
  world.commit(files("theirs"));
  await tasks.sync(task.id);

  await client.sessions.resolve(id, { paths: ["guide.side", "dos.side"], take: "session" });
  for (const [path, take] of Object.entries({ "guide.text": "base", "dos.text": "both" })) {
    const { parts } = await client.sessions.conflict(id, path);
    const [section, ...others] = sectionsOf(parts);
    expect([section, others]).toMatchObject([{ session: "mine", base: "theirs" }, []]);
    await client.sessions.resolve(id, { paths: [path], text: settledText(parts, { [section.key]: { take } }) });
  }
  const settled = { ...files("mine"), "guide.text": texts("theirs").guide, "dos.text": texts("mine\r\ntheirs").dos };
  for (const [path, text] of Object.entries(settled)) expect(textAt(folder, path)).toBe(text);
  expect((await tasks.diff(task.id)).conflicts).toEqual([]);
  expect(withEndingsOf("a\r\nb\nc\rd\r\n", "a\nnew\nb\nc\nd\n")).toBe("a\r\nnew\r\nb\nc\rd\r\n");
});

test("a conflict that the agent has staged with its markers can still be settled", async () => {
  const task = await board.add("Staged");
  const sides =
    "git switch -c side; echo theirs > f; git add f; git commit -m b; git switch -; echo mine > f; git add f";
  const { id } = await board.work(task, "Merge", `${sides}; git commit -m a; git merge side || true`, "git add f");
  const file = await board.client.sessions.conflict(id, "f");
  expect(file).toMatchObject({ sides: null, parts: [{}, { session: "mine\n", base: "theirs\n" }, {}] });
  const settled = await board.client.sessions.resolve(id, { paths: ["f"], text: "both\n", reviewed: file.checkpoint });
  expect(settled.conflicts).toEqual([]);
  expect(board.world.git("show", ":f", { cwd: await folderOf(task) })).toBe("both");
});

test("markers are read with the ancestor's lines, and not at all if they are broken", () => {
  const marked = "Title\n=======\n<<<<<<< a\nmine\n||||||| b\nold\n=======\n>>>>>>> c\n";
  const unknown = { ours: null, theirs: null };
  expect(splitAtMarkers(marked, unknown)).toEqual([
    { merged: "Title\n=======\n" },
    { ours: "mine\n", theirs: "" },
    { merged: "" },
  ]);
  expect(splitAtMarkers(marked.replace(">>>>>>> c\n", ""), unknown)).toBeUndefined();
});
