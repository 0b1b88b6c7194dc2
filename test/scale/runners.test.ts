// Several machines on one PostgreSQL, with no Temporal: each advances what it is asked to.

import { existsSync, readdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { portableUrl } from "../../src/sandbox/git/sharing/share.ts";
import { serverResource } from "../../src/store/coordination/resources.ts";
import { gate } from "../runs/support.ts";
import { hang, say } from "../support/provider/index.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { bash, textAt, until, write, writeFiles } from "../support/world.ts";
import { changedIn, createCluster, untilListening } from "./cluster.ts";

async function twoMachines({ config = "" } = {}) {
  const database = await createDatabase("postgres");
  const files = { a: "0\n", ".gitignore": "built\n.env\n" };
  const cluster = await createCluster({ OFFSHOOT_DATABASE_URL: database.where.databaseUrl }, { files });
  for (const name of config ? ["ours", "theirs"] : []) writeFiles(cluster.homeOf(name), { "config.yaml": config });
  const [ours, theirs] = [await cluster.open("ours"), await cluster.open("theirs")];
  return {
    ...cluster,
    ...{ ours, theirs },
    /** One session, as each machine has it. */
    async create(options = {}) {
      const here = await ours.createSession({ repo: cluster.repo, name: "s", ...options });
      return [here, await theirs.getSession(here.id)];
    },
    async run(session, ...replies) {
      cluster.provider.reply(...replies, "Done");
      expect(await session.prompt("Go")).toMatchObject({ status: "completed" });
      return cluster.provider.requests.at(-1);
    },
    async [Symbol.asyncDispose]() {
      await cluster[Symbol.asyncDispose]();
      await database[Symbol.asyncDispose]();
    },
  };
}

const commit = (file) => bash(`echo ${file} > ${file} && git add ${file} && git commit -qm ${file}`);

describe.runIf(dialects.includes("postgres"))("two machines", () => {
  test.each(["a remote", "none"])("with %s, one that lacks the repository can do all but merge", async (remote) => {
    await using world = await twoMachines();
    if (remote !== "none") world.push();
    world.commit({ unpushed: "1\n" }, "unpushed");
    const [here, there] = await world.create();
    await world.run(here, commit("first"), write("loose", "1\n"));
    await world.ours.gc();
    {
      using _ = world.hideRepository();
      expect(await changedIn(there)).toEqual(["first", "loose"]);
      const fork = await there.fork();
      expect((await fork.exec("cat first loose unpushed")).output).toBe("first\n1\n1\n");

      const request = await world.run(there, commit("second"), bash("git log --format=%s; git status --short"));
      expect(request.results.at(-1).text.trim()).toBe("second\nfirst\nunpushed\nFirst\n?? loose");
      await expect(there.merge()).rejects.toMatchObject({ message: expect.stringContaining("is not on this machine") });
    }
    await here.merge();
    expect(world.git("log", "--format=%s")).toBe("Go\nsecond\nfirst\nunpushed\nFirst");
    expect(world.git("rev-parse", "session/s")).toBe(world.git("rev-parse", "main"));
    world.git("fsck", "--strict");

    const { db } = world.ours.runtime.store;
    const bundles = () => db.selectFrom("shared_commits").select("bundle").where("bundle", "is not", null).execute();
    expect((await bundles()).length).toBeGreaterThan(0);
    for (const { id } of await world.ours.listSessions())
      await (await world.ours.getSession(id)).remove({ force: true });
    await world.ours.gc();
    expect([await bundles(), await db.selectFrom("objects").select("hash").execute()]).toEqual([[], []]);
  });

  test.each([false, true])("a mirror learns of a merge (squashed: %s), and lets the session go", async (squash) => {
    await using world = await twoMachines();
    const [here, there] = await world.create();
    writeFiles(await here.path(), { b: "1\n" });
    await here.diff();
    {
      using _ = world.hideRepository();
      await there.commit();
      expect(world.notices).toEqual([expect.stringContaining("session/s moves there at its next session.diff()")]);
      await expect(there.remove()).rejects.toMatchObject({ code: "refused" });
    }
    await here.merge({ squash });
    await world.ours.gc();
    using _ = world.hideRepository();
    expect(await changedIn(there)).toEqual([]);
    await there.remove();
  });

  test("a task's start is left for a machine that has its repository, which waits for no server elsewhere", async () => {
    await using world = await twoMachines();
    const { id } = await world.ours.tasks.add({ title: "Greet", repos: [world.repo], start: true });
    {
      using _ = world.hideRepository();
      expect(await world.theirs.tasks.runDue()).toEqual([]);
      expect((await world.theirs.tasks.show(id)).task).toMatchObject({ startPending: true, problem: null });
      await expect(world.theirs.tasks.start(id)).rejects.toThrow("is not on this machine");
    }
    const { db, leases } = world.theirs.runtime.store;
    await using _ = await leases.tryAcquire(serverResource("theirs"));
    expect(await world.ours.tasks.runDue()).toEqual([]);
    const holder = JSON.stringify({ pid: 1, host: "elsewhere" });
    await db.updateTable("leases").set({ holder }).where("resource", "=", serverResource("theirs")).execute();
    world.provider.reply("Hello");
    expect(await world.ours.tasks.runDue()).toMatchObject([{ text: "Hello" }]);
  });

  test("what the remote has is not stored, and a remote that cannot be reached is named", async () => {
    await using world = await twoMachines();
    world.push();
    const [, there] = await world.create();
    const { db } = world.ours.runtime.store;
    expect(await db.selectFrom("shared_commits").select("bundle").execute()).toEqual([{ bundle: null }]);
    using _ = world.hideRepository();
    rmSync(join(world.root, "remote.git"), { recursive: true });
    await expect(there.diff()).rejects.toMatchObject({
      hint: expect.stringContaining(`fetch ${world.root}/remote.git`),
    });
  });

  test("a folder that others have gone on without catches up, and keeps its ignored files", async () => {
    await using world = await twoMachines();
    const [here, there] = await world.create();
    await world.run(here, bash("echo 1 > a; echo kept > built"));
    await world.run(here, write("a", "2\n"));
    const folder = await here.path();

    await there.rewind({ before: (await there.entries()).findLast(({ kind }) => kind === "user").seq });
    // Were it taken for an edit by hand, the old folder would undo the rewind.
    expect((await here.diff()).patch).toContain("+1\n");
    expect((await world.run(there, write("b", "3\n"))).text).toContain("now on another machine");
    expect((await here.exec("cat a b built")).output).toBe("1\n3\nkept\n");
    expect(readdirSync(dirname(folder))).toHaveLength(1);
  });

  test("a folder that catches up keeps the files that the other machine never had", async () => {
    await using world = await twoMachines({ config: "setup: echo fresh > .env\n" });
    const [here, there] = await world.create();
    await world.run(here, bash("echo typed > .env; mkdir built; echo key > built/tls.pem"));
    await world.run(there, bash("mkdir -p built; echo log > built/log"));
    expect((await here.exec("cat .env built/*")).output).toBe("typed\nlog\nkey\n");
  });

  test("a stash made by hand in an old folder is kept when that catches up", async () => {
    await using world = await twoMachines();
    const [here, there] = await world.create();
    await world.run(here, bash("true"));
    await here.exec("echo by hand > a; git stash -q");
    await world.run(there, write("b", "3\n"));
    const found = '"$(git rev-parse --git-dir)"-found-*';
    expect((await here.exec(`cat b; git --git-dir ${found} show stash:a`)).output).toBe("3\nby hand\n");
  });

  test("a session that one machine removed is brought back by another, and goes on at both", async () => {
    await using world = await twoMachines();
    const [here, there] = await world.create();
    await world.run(here, bash("echo 1 > a; git commit -qam One; echo 2 > a; git stash -q"));
    {
      using _ = world.hideRepository();
      await expect(there.remove()).rejects.toThrow("unmerged work: a stash, a.");
      await there.remove({ force: true });
      await world.theirs.undoRemove("s");
      await world.run(there, bash("git stash pop -q; git commit -qam Two"));
    }
    expect([textAt(await here.path(), "a"), world.git("show", "session/s:a")]).toEqual(["2\n", "2"]);
  });

  test("an old folder with skipped data outlasts its session", async () => {
    await using world = await twoMachines({ config: "exclude: [built]\n" });
    const [here, there] = await world.create();
    await world.run(here, bash("echo precious > built"));
    const folder = await here.path();
    await world.run(there, bash("true"));
    await here.remove();
    expect(textAt(folder, "built")).toBe("precious\n");
    expect(world.notices.join()).toContain(`${folder} stays`);
  });

  test("an old folder with edits that no checkpoint has is set aside", async () => {
    await using world = await twoMachines();
    const [here, there] = await world.create();
    const folder = await here.path();
    writeFiles(folder, { a: "by hand\n" });
    await world.run(there, write("a", "theirs\n"));
    expect(textAt(await here.path(), "a")).toBe("theirs\n");
    const aside = readdirSync(dirname(folder)).find((name) => name.includes(".found-"));
    expect(textAt(dirname(folder), aside, "a")).toBe("by hand\n");
  });

  test("a session in the user's own folder can be forked elsewhere, and not run or rewound there", async () => {
    await using world = await twoMachines();
    const [here, there] = await world.create({ here: true });
    await world.run(here, write("a", "1\n"));
    expect(await there.prompt("Go")).toMatchObject({ error: { message: expect.stringContaining("on the runner") } });
    await expect(there.rewind({ before: 1 })).rejects.toMatchObject({ code: "refused" });
    using _ = world.hideRepository();
    expect(await changedIn(there)).toEqual(["a"]);
    expect(textAt(await (await there.fork()).path(), "a")).toBe("1\n");
  });

  test("one sees the other's reply as it streams, and cannot take the folder meanwhile", async () => {
    await using world = await twoMachines();
    const [here, there] = await world.create();
    const seen = [];
    const events = there.events();
    const reading = (async () => {
      for await (const event of events) seen.push(event.delta ?? event.entry?.text);
    })();
    await untilListening(world.theirs, world.ours);

    const long = "é".repeat(20_000);
    const rest = gate();
    world.provider.reply(hang(say(["Half ", long]), rest.opened));
    const running = here.prompt("More");
    await until(() => seen.join("") === `MoreHalf ${long}`);
    await expect(there.path()).rejects.toMatchObject({ code: "busy" });
    rest.open();
    await running;
    await until(() => seen.join("") === `MoreHalf ${long}Half ${long}`);
    await events.return();
    await reading;
    expect(existsSync(join(world.root, "theirs/sandboxes"))).toBe(false);
  });
});

test.each([
  ["https://me:secret@example.com/a.git", "https://example.com/a.git"],
  ["https://token@example.com/a@b.git", "https://example.com/a@b.git"],
  ["ssh://git:secret@example.com/a.git", "ssh://git@example.com/a.git"],
  ["git@example.com:a.git", "git@example.com:a.git"],
  ["../a.git", "/home/a.git"],
])("the remote %s is stored as %s", (url, stored) => expect(portableUrl(url, "/home/repo")).toBe(stored));
