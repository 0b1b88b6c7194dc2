import { join } from "node:path";
import { expect, test } from "vitest";
import { userTexts } from "../runs/support.ts";
import { call, hang } from "../support/provider/index.ts";
import { bash, textAt, until, write, writeFiles } from "../support/world.ts";
import { changedIn, createBench } from "./files-bench.ts";
import { startScript } from "./program.ts";

const files = { a: "0\n", ".gitignore": "out\n" };
const lastSeq = async (session) => (await session.entries({ last: 1 }))[0].seq;

test("a restore keeps the conversation, tells the model, and leaves what it replaced within reach", async () => {
  await using bench = await createBench(undefined, { files });
  const session = await bench.create();
  await bench.run(session, "One", write("a", "1\n"));
  const at = await lastSeq(session);
  await bench.run(session, "Two", bash("echo 2 > a; git commit -qam Two; echo built > out"));
  const [folder, before] = [await session.path(), await session.entries()];
  writeFiles(folder, { mine: "by hand\n" });

  const changes = { changed: ["a", "mine"], changedLocal: ["out"] };
  expect(await session.restore({ at, dryRun: true })).toMatchObject(changes);
  expect([await session.entries(), textAt(folder, "a")]).toEqual([before, "2\n"]);
  const restored = await session.restore({ at });
  expect(restored).toMatchObject({ ...changes, session: { status: "idle", threadId: session.threadId } });
  expect((await session.exec("cat a; ls; git log --format=%s")).output).toBe("1\na\nFirst\n");
  expect(await session.entries()).toMatchObject([
    ...before,
    { kind: "note", changed: ["mine"], seq: restored.previousSeq },
    { kind: "note", ...changes },
  ]);
  expect(await changedIn(session, { since: at })).toEqual([]);

  await bench.run(session, "Three");
  const sent = userTexts(bench.provider.requests.at(-1)).join("\n");
  expect(sent).toMatch(/One.*Two.*restored your files.*changed a, mine, out.*HEAD.*Three/s);
  expect((await session.entries()).filter(({ kind }) => kind === "note")).toHaveLength(2);
  await bench.library.gc();
  await session.restore({ at: restored.previousSeq });
  expect((await session.exec("cat a mine out; git log -1 --format=%s")).output).toBe("2\nby hand\nbuilt\nTwo\n");
});

test("it is refused during a run, at an open question, without files and without an entry", async () => {
  await using bench = await createBench();
  const session = await bench.create();
  const refusal = (code, options = { at: 1 }, of = session) =>
    expect(of.restore(options)).rejects.toMatchObject({ code, hint: expect.any(String) });
  bench.provider.reply(write("a", "1\n"), hang());
  const running = session.prompt("Go");
  await until(() => bench.provider.requests.length === 2);
  await refusal("busy");
  await session.stop();
  await running;
  await refusal("not_found", { at: 99 });
  await refusal("bad_input", {});
  await refusal("bad_input", { at: 1 }, await bench.compose({}));
  bench.provider.reply(call("ask", { question: "Which?" }));
  await session.prompt("Ask");
  await refusal("refused");
  expect([(await session.info()).status, `${await session.readFile("a")}`]).toEqual(["waiting", "1\n"]);
});

test("in the user's own folder it spares their work, and asks before it replaces what may be theirs", async () => {
  await using bench = await createBench(undefined, { files });
  const session = await bench.create({ here: true });
  await bench.run(session, "One", bash("echo 1 > a; echo built > out"));
  writeFiles(bench.repo, { mine: "mine\n" });
  const texts = () => ["a", "out", "mine"].map((name) => textAt(join(bench.repo, name)));

  const hint = expect.stringContaining("another restore reverses");
  await expect(session.restore({ at: 1 })).rejects.toMatchObject({ code: "refused", hint });
  const { overwrites } = await session.restore({ at: 1, dryRun: true });
  const { previousSeq } = await session.restore({ at: 1, confirmed: overwrites });
  expect([overwrites, texts()]).toEqual([["out"], ["0\n", undefined, "mine\n"]]);

  writeFiles(bench.repo, { a: "theirs\n" });
  await expect(session.restore({ at: previousSeq })).rejects.toMatchObject({ code: "conflict", hint });
  const forced = await session.restore({ at: previousSeq, force: true });
  expect(texts()).toEqual(["1\n", "built\n", "mine\n"]);
  await session.restore({ at: forced.previousSeq, force: true });
  expect(texts()).toEqual(["theirs\n", undefined, "mine\n"]);
});

test("one that is killed half way is finished by whoever comes next, and the model is told once", async () => {
  await using bench = await createBench();
  const session = await bench.compose({ name: "s", files });
  await bench.run(session, "One", bash("echo 1 > a; echo built > out"));
  const source = `import { open } from "offshoot"; await (await (await open()).getSession("s")).restore({ at: 1 });`;
  await using script = startScript(bench, source, { OFFSHOOT_CRASH_AT: "restore_recorded" });
  expect(await script.done).toMatchObject({ signal: "SIGKILL" });
  await bench.run(session, "Two", bash("cat a; ls"));
  expect(bench.provider.requests.at(-1).results.at(-1).text.trim()).toBe("0\na");
  const notes = (await session.entries()).filter(({ kind }) => kind === "note");
  expect(notes).toMatchObject([{ text: expect.stringContaining("restored your files") }]);
});
