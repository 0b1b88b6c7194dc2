import { existsSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { open, UnmergedWorkError } from "../../src/index.ts";
import { latestSession } from "../../src/sessions/find.ts";
import { searchSessions } from "../../src/sessions/history/search.ts";
import { textAt } from "../support/world.ts";
import { createBench, refused } from "./bench.ts";
import { snapshot } from "./disk.ts";
import { withSession } from "./openings.ts";

const gitState = "git status --porcelain; git log --format=%s --branches; git stash list; git branch --show-current";

describe("rm --undo", () => {
  test("brings back the conversation, the files, the git state and the branch, after the user's git gc", async () => {
    await using bench = await createBench({ files: { a: "0\n", ".gitignore": ".env\n" } });
    await bench.create("s");
    const first = await bench.run("s", "echo 1 > a; git commit -qam One; echo KEY=1 > .env");
    await bench.run("s", "echo 2 > a; git stash -q; echo 3 > a; git add a");
    await bench.label("s", first, "first");
    const folder = await bench.path("s");
    bench.sh("echo by hand > b", folder);
    const read = () => [snapshot(folder), bench.sh(gitState, folder), bench.git("rev-parse", "session/s")];
    const [before, { entries }] = [read(), await bench.show("s")];

    const { id } = await bench.remove("s", { force: true });
    expect([await bench.names(), existsSync(folder), bench.git("branch")]).toEqual([[], false, "* main"]);
    await refused(bench.show("s"), "not_found", "it has been removed");
    await refused(bench.open(latestSession), "not_found", "no session");
    expect(await bench.open((runtime) => searchSessions(runtime, "work"))).toEqual([]);
    bench.sh("git reflog expire --expire=now --all; git gc -q --prune=now");

    expect((await bench.undoRemove("s")).id).toBe(id);
    expect(bench.git("rev-parse", "session/s")).toBe(before[2]);
    expect([await bench.path("s"), ...read()]).toEqual([folder, ...before]);
    expect((await bench.show("s")).entries.slice(0, entries.length)).toEqual(entries);
    await bench.run("s", "test -f b");
    await bench.rewind("s", { at: "first" });
    expect(bench.sh("cat a .env", folder)).toBe("1\nKEY=1");
    await refused(bench.undoRemove("s"), "not_found", "no removed session");
  });

  test("takes the last of two with one name, and refuses while another has it", async () => {
    await using bench = await createBench();
    const ids = [];
    for (const text of ["first", "second"]) {
      await bench.edited("s", `echo ${text} > a; git commit -qam ${text}`);
      ids.push((await bench.remove("s", { force: true })).id);
    }
    await bench.undoRemove("s");
    expect([textAt(await bench.path("s"), "a"), bench.notices.at(-1)]).toEqual([
      "second\n",
      expect.stringContaining(ids[0]),
    ]);
    await refused(bench.undoRemove("s"), "conflict", "another session named s");
    await refused(bench.undoRemove(ids[0], { name: "a b" }), "bad_input", "cannot be");

    await bench.undoRemove(ids[0], { name: "old" });
    expect(bench.sh("cat a; git branch --show-current", await bench.path("old"))).toBe("first\nsession/old");
    expect(bench.sh("git show session/old:a session/s:a")).toBe("first\nsecond");
  });

  test("works where the repository was out of reach, and says what it could not save", async () => {
    await using bench = await withSession("echo saved > a");
    const { folder } = bench;
    await bench.diff("s");
    bench.sh("echo lost > a", folder);
    renameSync(join(bench.repo, ".git"), join(bench.root, "away"));
    await bench.remove("s", { force: true });
    expect(bench.notices.at(-1)).toContain("without any later edits by hand");
    renameSync(join(bench.root, "away"), join(bench.repo, ".git"));
    await bench.undoRemove("s");
    expect(textAt(await bench.path("s"), "a")).toBe("saved\n");
  });

  test("brings back a shared sandbox with whichever session returns first, and frees a thread's id", async () => {
    await using bench = await createBench();
    await using offshoot = await open({ env: bench.env });
    const thread = { mode: "new", threadId: "ticket-7" };
    const owner = await offshoot.createSession({ name: "owner", repo: bench.repo, thread });
    const sandbox = { mode: "continue", sandboxId: (await owner.info()).sandboxId };
    const guest = await offshoot.createSession({ name: "guest", sandbox });
    await bench.run("owner", "echo 1 > a");
    await expect(offshoot.removeSessions([owner, guest])).rejects.toThrow("unmerged work: a");
    await offshoot.removeSessions([owner, guest], { force: true });

    const next = await offshoot.createSession({ name: "owner", repo: bench.repo, thread });
    expect(await next.entries()).toEqual([]);
    expect(await (await offshoot.undoRemove("guest")).info()).toMatchObject({ branch: "session/guest" });
    await offshoot.undoRemove(owner, { name: "earlier" });
    expect([textAt(await owner.path(), "a"), await owner.path()]).toEqual(["1\n", await guest.path()]);
    expect((await owner.entries()).at(-1).text).toBe("Done.");
  });

  test.each(["session_deleted", "folder_moved_out", "removal_undone"])("survives a kill at %s", async (point) => {
    await using bench = await createBench();
    const files = snapshot(await bench.edited("s", "echo 1 > a; git commit -qam One; echo 2 > b"));
    const isUndo = point === "removal_undone";
    if (isUndo) await bench.remove("s", { force: true });
    const killed = await bench.offshoot("rm", "s", isUndo ? "--undo" : "--force", {
      env: { OFFSHOOT_CRASH_AT: point },
    });
    expect(killed.signal).toBe("SIGKILL");
    if (!isUndo) await bench.undoRemove("s");
    expect([snapshot(await bench.path("s")), bench.git("show", "session/s:a")]).toEqual([files, "1"]);
  });
});

describe("rm", () => {
  test("of several changes nothing if one refuses, and names the work of each", async () => {
    await using bench = await createBench();
    const clean = await bench.edited("clean", "true");
    await bench.edited("left", "echo 1 > a; git commit -qam One; git checkout -q main");
    await bench.edited("edited", "echo 1 > a");
    const branches = bench.git("branch");
    const { code, stderr } = await bench.offshoot("rm", "clean", "left", "edited");
    expect(code).toBe(1);
    expect(stderr).toContain("left holds unmerged work: the branch session/left.");
    expect(stderr).toContain("edited holds unmerged work: a.");
    expect([await bench.names(), existsSync(clean), bench.git("branch")]).toEqual([
      ["clean", "edited", "left"],
      true,
      branches,
    ]);

    const removed = await bench.json("rm", "clean", "left", "--force");
    expect(removed).toMatchObject([{ name: "clean", removed: true }, { name: "left" }]);
    expect(await bench.json("rm", "--undo", "left")).toMatchObject({ id: removed[1].id, name: "left" });
    expect(bench.sh("git show session/left:a", await bench.path("left"))).toBe("1");
  });

  test("gives up only the work that was confirmed", async () => {
    await using bench = await withSession("echo 1 > a; git stash -q; echo 2 > a");
    const { folder } = bench;
    const refusal = (consent) => bench.remove("s", consent).catch((error) => error);
    const idsIn = ({ unmerged }) => unmerged.map(({ id }) => id);
    let shown = await refusal();
    expect(shown).toBeInstanceOf(UnmergedWorkError);
    for (const [script, words] of [
      ["echo 3 > a", "a"],
      ["git stash -q", "2 stashes"],
    ]) {
      bench.sh(script, folder);
      shown = await refusal({ force: true, confirmed: idsIn(shown) });
      expect(shown.message).toBe(`s holds more unmerged work: ${words}.`);
    }
    expect(await bench.remove("s", { confirmed: idsIn(shown) })).toMatchObject({ removed: true });
  });

  test("names the skipped data that no undo brings back, and does not refuse over it again", async () => {
    await using bench = await withSession("dd if=/dev/null of=huge bs=1048576 seek=2048");
    await bench.remove("s", { force: true });
    expect(bench.notices.at(-1)).toMatch(/^No undo brings these back.*: huge \(over 1 GiB\)/);
    await bench.undoRemove("s");
    expect(await bench.remove("s")).toMatchObject({ removed: true });
  });

  test("a second time does not take a session whose name starts the same", async () => {
    await using bench = await createBench();
    for (const name of ["fix", "fix-login"]) await bench.create(name);
    await bench.remove("fix");
    await refused(bench.remove("fix"), "not_found", "has been removed");
    expect(await bench.names()).toEqual(["fix-login"]);
  });
});
