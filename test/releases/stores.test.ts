// Each store-N.tar.gz was written by a release, with keep-store.mjs, and is never changed. They must all go on working.
import { execFileSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { packagePath } from "../../src/package.ts";
import { shell, snapshot } from "../files/disk.ts";
import { models } from "../support/provider/index.ts";
import { createWorld, textAt } from "../support/world.ts";

const folder = packagePath("test/releases");
const stores = readdirSync(folder).filter((name) => name.endsWith(".tar.gz"));

test("there is a store to open", () => expect(stores).not.toEqual([]));

test.each(stores)("%s opens whole, and its sessions go on and fork", async (name) => {
  await using world = await createWorld({ git: false, files: {} });
  const { provider } = world;
  execFileSync("tar", ["-xzf", join(folder, name), "-C", world.root]);
  // Both the home and the repository have moved, which this is the first to notice.
  const listed = Object.fromEntries((await world.json("list")).map(({ name, status }) => [name, status]));
  expect(listed).toMatchObject({ "main-line": "idle", forked: "idle", waiting: "waiting", interrupted: "interrupted" });

  await using offshoot = await open({ env: world.env });
  expect((await offshoot.doctor({ verify: true })).filter(({ status }) => status === "error")).toEqual([]);
  const model = models.anthropic;
  provider.respond("Fine.");

  const session = await offshoot.getSession("main-line");
  expect(await session.prompt("Go on", { model })).toMatchObject({ status: "completed" });
  expect(provider.requests.at(-1).text).toMatch(/Did one\..*Did two\..*Go on/s);
  const fork = await session.fork({ at: "after-one" });
  expect(snapshot(await fork.path())).toEqual({ a: "file 644 1\n", empty: "folder 755", link: "link a" });
  expect(snapshot(await (await offshoot.getSession("forked")).path()).a).toBe("file 755 3\n");

  const rewound = await offshoot.getSession("rewound");
  await rewound.rewind({ undo: true });
  expect(textAt(await rewound.path(), "a")).toBe("2\n");

  const waiting = await offshoot.getSession("waiting");
  await waiting.configure({ model });
  expect(await waiting.approve()).toMatchObject({ status: "completed" });
  expect(textAt(await waiting.path(), "a")).toBe("1\n");

  await world.json("resume", "interrupted", "--model", model);
  expect(provider.requests.at(-1).results.at(-1).text).toMatch(/interrupted.*It changed these files: a\./s);

  expect((await offshoot.tasks.diff(1)).patch).toContain("+3");
  expect(await offshoot.listRaces()).toMatchObject([{ name: "raced", entrants: [{ passed: true }, { passed: true }] }]);
  expect(await offshoot.search("Did three")).not.toEqual([]);
  await session.merge();
  expect(world.git("log", "--format=%s")).toContain("Two");
});

test.each(stores.filter((name) => name !== "store-10.tar.gz"))(
  "%s has local files, git state and an undo",
  async (name) => {
    await using world = await createWorld({ git: false, files: {} });
    execFileSync("tar", ["-xzf", join(folder, name), "-C", world.root]);
    await world.json("list");
    await world.json("fork", "local", "--at", 4, "--name", "earlier");
    const read = "cat .env out/path; wc -l < out/rows | tr -d ' '; git stash list --format= --name-only";
    const [earlier, latest] = [await world.path("earlier"), await world.path("local")];
    expect(shell(world, earlier, read)).toBe(`KEY=1\n${earlier}\n70000\na`);
    expect(shell(world, latest, read)).toBe(`KEY=1\n${latest}\n70001`);

    await world.json("rm", "--undo", "removed");
    await world.json("fork", "removed", "--at", "last", "--name", "back");
    expect([world.git("show", "session/removed:a"), textAt(await world.path("back"), "a")]).toEqual(["2", "2\n"]);
  },
);
