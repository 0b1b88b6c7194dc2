import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { endless, userTexts } from "../runs/support.ts";
import { call } from "../support/provider/index.ts";
import { bash, textAt, until, write } from "../support/world.ts";
import { changedIn, createBench } from "./files-bench.ts";

const thread = (mode, { threadId }) => ({ thread: { mode, threadId } });
const sandbox = (mode, { sandboxId }) => ({ sandbox: { mode, sandboxId } });

describe.each(["new", "continue", "fork"])("thread %s", (threadMode) => {
  test.each(["none", "new", "continue", "fork", "inherit"])("with sandbox %s", async (sandboxMode) => {
    await using bench = await createBench();
    const first = await bench.create({ name: "first" });
    await bench.run(first, "One", write("a", "1\n"));
    const { threadId } = first;
    const history = await first.entries();

    const second = await bench.compose({
      name: "second",
      ...(threadMode === "new" ? { thread: { mode: "new" } } : thread(threadMode, first)),
      ...({ none: {}, new: { sandbox: { mode: "new" }, repo: bench.repo } }[sandboxMode] ??
        sandbox(sandboxMode, first)),
    });
    expect((await bench.run(second, "Two", bash("cat a; echo 2 > b"))).status).toBe("completed");

    // A thread that goes on keeps its sandbox, unless it is given another.
    const mode = sandboxMode === "none" && threadMode === "continue" ? "continue" : sandboxMode;
    const shares = mode === "continue" || mode === "inherit";
    const request = bench.provider.requests.at(-1);
    expect(userTexts(request).includes("One")).toBe(threadMode !== "new");
    expect(request.results.at(-1).text).toMatch({ none: /no tool named "bash"/, new: /^0/ }[mode] ?? /^1/);
    expect(second.threadId === threadId).toBe(threadMode === "continue");
    expect(second.sandboxId === first.sandboxId).toBe(shares);
    expect(await changedIn(first)).toEqual(shares ? ["a", "b"] : ["a"]);
    expect(await first.entries()).toEqual(history);
  });
});

test("the same thread in the same sandbox is the same session, and a new thread takes the id that it is given", async () => {
  await using bench = await createBench();
  const session = await bench.create({ thread: { mode: "new", threadId: "ticket-7" } });
  expect(session.threadId).toBe("ticket-7");
  expect((await bench.compose(thread("continue", session))).id).toBe(session.id);
  expect((await bench.compose({ ...thread("continue", session), ...sandbox("continue", session) })).id).toBe(
    session.id,
  );
});

test("a bad mode is a typed error, and nothing is made", async () => {
  await using bench = await createBench();
  const { repo } = bench;
  const session = await bench.create({ name: "s" });
  bench.provider.reply(call("ask", { question: "Which?" }));
  await session.prompt("Ask");
  const folders = bench.folders();

  for (const [options, code, message] of [
    [{ repo, ...thread("fork", { threadId: "nope" }) }, "not_found", /no thread 'nope'/],
    [{ repo, ...thread("continue", { threadId: "nope" }) }, "not_found", /no thread 'nope'/],
    [{ repo, ...thread("fork", {}) }, "bad_input", /needs a threadId/],
    [{ repo, ...thread("new", session) }, "bad_input", /already a thread/],
    [{ repo, ...thread("copy", session) }, "bad_input", /thread.mode cannot be/],
    [{ repo, ...thread("continue", session) }, "busy", /is waiting/],
    [{ repo, sandboxShutdown: "burn" }, "bad_input", /sandboxShutdown cannot be/],
    [{ sandbox: { mode: "new" } }, "bad_input", /needs a repository/],
    [sandbox("share", session), "bad_input", /sandbox.mode cannot be/],
    [{ ...sandbox("fork", session), base: "main" }, "bad_input", /for a new sandbox/],
    [{ ...sandbox("fork", session), agent: "nobody" }, "not_found", /nobody/],
    [{ ...sandbox("fork", session), name: "s" }, "bad_input", /already a session/],
    ...["continue", "fork", "inherit"].flatMap((mode) => [
      [sandbox(mode, { sandboxId: "nope" }), "not_found", /no sandbox 'nope'/],
      [sandbox(mode, {}), "bad_input", /needs a sandboxId/],
    ]),
  ]) {
    await expect(bench.compose(options)).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
  }
  expect(await bench.library.listSessions()).toHaveLength(1);
  expect(bench.folders()).toEqual(folders);
  expect(bench.branches()).toEqual(["session/s"]);
});

describe("sessions that share a sandbox", () => {
  async function pair(bench) {
    const owner = await bench.create({ name: "owner" });
    await bench.run(owner, "One", write("a", "1\n"));
    const guest = await bench.compose({ name: "guest", ...sandbox("inherit", owner) });
    await bench.run(guest, "Two", write("b", "2\n"));
    return { owner, guest, folder: await owner.path() };
  }

  test("the files go with the last of them, and not while they are unmerged", async () => {
    await using bench = await createBench();
    const { owner, guest, folder } = await pair(bench);
    await guest.rename("visitor");
    expect(bench.branches()).toEqual(["session/owner"]);
    await owner.remove();
    expect(await changedIn(guest)).toEqual(["a", "b"]);
    await expect(guest.remove()).rejects.toThrow(/unmerged work/);
    await guest.merge();
    expect([textAt(bench.repo, "a"), textAt(bench.repo, "b")]).toEqual(["1\n", "2\n"]);
    await guest.remove();
    expect([existsSync(folder), bench.branches()]).toEqual([false, []]);
  });

  test("a rewind takes back no work but its own", async () => {
    await using bench = await createBench();
    const { owner, guest, folder } = await pair(bench);
    await expect(owner.rewind({ before: 1 })).rejects.toThrow(/guest shares these files/);
    await guest.rewind({ before: 1 });
    expect([textAt(folder, "a"), textAt(folder, "b")]).toEqual(["1\n", undefined]);
  });

  test("while one runs a command, the other can be read and forked, but not moved", async () => {
    await using bench = await createBench();
    const { owner, guest } = await pair(bench);
    const { command, isAlive } = endless();
    bench.provider.reply(bash(command));
    const running = owner.prompt("Work");
    await until(isAlive);

    for (const move of [() => guest.rewind({ before: 1 }), () => guest.merge(), () => guest.archive()])
      await expect(move()).rejects.toMatchObject({
        code: "busy",
        message: expect.stringContaining("owner is running"),
      });
    expect((await bench.library.gc()).folders).toEqual([]);
    expect(await changedIn(guest)).toEqual(["a", "b"]);
    expect(await changedIn(await bench.compose(sandbox("fork", owner)))).toEqual(["a", "b"]);
    await owner.stop();
    expect((await running).status).toBe("stopped");
  });

  test("gc frees the folder only once all of them are idle", async () => {
    await using bench = await createBench();
    const { owner, folder } = await pair(bench);
    bench.provider.reply(call("ask", { question: "Which?" }));
    await owner.prompt("Ask");
    expect((await bench.library.gc()).folders).toEqual([]);
    await owner.stop();
    expect((await bench.library.gc()).folders).toMatchObject([{ name: "owner" }]);
    expect(existsSync(folder)).toBe(false);
    expect(await changedIn(owner)).toEqual(["a", "b"]);
  });
});

describe("a thread that has gone on in another sandbox", () => {
  async function moved(bench) {
    const first = await bench.create({ name: "first" });
    await bench.run(first, "One", write("old", "1\n"));
    const old = (await first.entries()).at(-1).seq;
    const second = await bench.create({ name: "second", ...thread("continue", first) });
    await bench.run(second, "Two", write("new", "2\n"));
    return { first, second, old };
  }

  test("is forked and diffed at an old entry with the files of that entry", async () => {
    await using bench = await createBench();
    const { second, old } = await moved(bench);
    expect(bench.provider.requests.at(-1).text).toContain("You have other files now.");
    expect(await changedIn(second, { at: old })).toEqual(["old"]);
    const folder = await (await second.fork({ at: old })).path();
    expect([textAt(folder, "old"), textAt(folder, "new")]).toEqual(["1\n", undefined]);
  });

  test("gets none of its later work there, even with the old sandbox removed", async () => {
    await using bench = await createBench();
    const { first, second, old } = await moved(bench);
    await first.remove({ force: true });
    await bench.library.gc();
    expect(await changedIn(await second.fork({ at: old }))).toEqual([]);
    expect(bench.notices).toContainEqual(expect.stringContaining("The sandbox of that entry has been removed"));
  });

  test("is rewound to the files that it found in the new one, and back", async () => {
    await using bench = await createBench();
    const { first, second, old } = await moved(bench);
    const { changed, warnings } = await second.rewind({ to: old });
    expect(changed).toEqual(["new"]);
    expect(warnings[0]).toContain("had another sandbox");
    await second.rewind({ undo: true });
    expect([await changedIn(first), await changedIn(second)]).toEqual([["old"], ["new"]]);
  });

  test("had no files before, so a fork from then has none of the work", async () => {
    await using bench = await createBench();
    const talk = await bench.compose({});
    await bench.run(talk, "Plan");
    const work = await bench.create(thread("continue", talk));
    await bench.run(work, "Build", write("new", "2\n"));
    expect(await changedIn(await work.fork({ at: 2 }))).toEqual([]);
  });
});
