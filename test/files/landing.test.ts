import { expect, test } from "vitest";
import { bash, createWorld, textAt, write, writeFiles } from "../support/world.ts";
import { userState } from "./disk.ts";

test("a merge keeps the user's uncommitted changes, and refuses with nothing changed where they overlap", async () => {
  await using world = await createWorld({ files: { a: "0\n", u: "0\n" } });
  await world.begin("s", "work", write("a", "1\n"));
  writeFiles(world.repo, { a: "mine\n", u: "mine\n" });
  const [before, branch] = [userState(world), world.git("rev-parse", "session/s")];
  expect((await world.json("merge", "s", { exit: 1 })).error.message).toContain("uncommitted changes to a.");
  expect([userState(world), world.git("rev-parse", "session/s")]).toEqual([before, branch]);

  world.git("checkout", "a");
  await world.json("merge", "s");
  expect([textAt(world.repo, "a"), textAt(world.repo, "u")]).toEqual(["1\n", "mine\n"]);
  expect(world.git("status", "--porcelain")).toBe(" M u");
});

test("a merge works after --with-changes, and again after a squash and a further edit of the same line", async () => {
  await using world = await createWorld();
  writeFiles(world.repo, { a: "mine\n", new: "mine\n" });
  world.provider.reply(bash("echo theirs >> a"), "Done.");
  await world.json("run", "work", "--name", "s", "--with-changes");
  expect((await world.json("merge", "s", "--squash")).files).toEqual(["a", "new"]);
  expect([textAt(world.repo, "a"), world.git("status", "--porcelain")]).toEqual(["mine\ntheirs\n", ""]);

  await world.prompt("s", "again", write("a", "mine\nagain\n"));
  expect((await world.json("merge", "s", "--squash")).files).toEqual(["a"]);
  expect(textAt(world.repo, "a")).toBe("mine\nagain\n");
  expect(world.git("log", "--format=%s")).toBe("again\nwork\nFirst");
});

test("after a sync with conflicts a merge is refused until the markers are gone, in a fork too", async () => {
  await using world = await createWorld();
  await world.begin("s", "work", write("a", "session\n"));
  world.commit({ a: "main\n" });
  expect((await world.json("merge", "s", { exit: 1 })).error.hint).toContain("offshoot sync s");
  expect((await world.json("sync", "s")).conflicts).toEqual(["a"]);
  await world.json("fork", "s", "--name", "f");
  for (const name of ["s", "f"]) {
    expect((await world.json("merge", name, { exit: 1 })).error.message).toBe("Conflict markers are still in a.");
  }

  await world.prompt("f", "settle it", bash("cat a"), write("a", "both\n"));
  expect(world.provider.requests.at(-1).text).toContain("There are conflicts in a.");
  expect(world.provider.requests.at(-1).text).toMatch(/<{7} \w+\nsession\n={7}\nmain\n>{7}/);
  await world.json("merge", "f");
  expect(textAt(world.repo, "a")).toBe("both\n");
  expect(world.git("log", "-1", "--format=%P").split(" ")).toHaveLength(2);
});
