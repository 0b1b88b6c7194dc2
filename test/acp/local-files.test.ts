import { join } from "node:path";
import { expect, test } from "vitest";
import { hasChanges } from "../../src/core/file-changes.ts";
import { rewindSession } from "../../src/sessions/rewind/rewind.ts";
import { diffSession } from "../../src/sessions/work/diff.ts";
import { textAt, writeFiles } from "../support/world.ts";
import { createAcpWorld } from "./support.ts";

/** The session `s` has had one run, and has the ignored files `.env` and `build/old`. */
async function createIgnoringWorld() {
  const world = await createAcpWorld({ files: { a: "0\n", ".gitignore": ".env*\nbuild/\n" } });
  world.turns([{ say: "Ready." }]);
  await world.ask("begin");
  writeFiles(await world.folder(), { ".env": "mine\n", "build/old": "mine\n" });
  return world;
}

const promptOf = async (world, words) => String((await world.entries()).find(({ text }) => text === words).seq);

test("ignored files that the agent edits are rewound, whether or not it names them, and stay out of its work", async () => {
  await using world = await createIgnoringWorld();
  const edits = [".env", ".env.new", "build/old", "build/new", "a"];
  const run = `for each in ${edits.join(" ")} build/unnamed; do echo theirs > $each; done`;
  world.turns([{ run, edits: [...edits, "build", ".git/config", "../outside"], asks: true }, { say: "Done." }]);
  await world.next("go");
  await world.answer({ kind: "approve" });
  const [session, folder] = [await world.session(), await world.folder()];
  const texts = () => [...edits, "build/unnamed"].map((path) => textAt(folder, path));
  const changes = (await world.entries()).filter(hasChanges);
  expect(changes.map(({ kind, changed, changedLocal }) => [kind, changed, changedLocal.toSorted()])).toEqual([
    ["note", [], [".env", "build"]],
    ["tool_result", ["a"], [".env", ".env.new", "build"]],
  ]);
  expect((await diffSession(world.runtime, session)).files.map(({ path }) => path)).toEqual(["a"]);
  const exported = await world.offshoot("export", "s", "--output", join(world.root, "s.offshoot"));
  expect(exported.stderr).toMatch(/Ignored files are left out.*\.env \(entry 5\)/s);

  await rewindSession(world.runtime, session, { at: await promptOf(world, "go") });
  expect(texts()).toEqual(["mine\n", undefined, "mine\n", undefined, "0\n", undefined]);
  await rewindSession(world.runtime, await world.session(), "undo");
  expect(texts()).toEqual(Array(6).fill("theirs\n"));
});

test("one that it wrote before it told of it is rewound too", async () => {
  await using world = await createIgnoringWorld();
  const edits = [".env", ".env.new"];
  world.turns([{ sh: "echo early | tee .env > .env.new" }, { run: "true", edits }], [{ run: "echo later > .env" }]);
  await world.next("go");
  await world.next("again");
  const folder = await world.folder();
  const textsAt = async (words) => {
    await rewindSession(world.runtime, await world.session(), { at: await promptOf(world, words) });
    return edits.map((path) => textAt(folder, path));
  };

  expect(await textsAt("again")).toEqual(["early\n", "early\n"]);
  expect(await textsAt("go")).toEqual(["mine\n", undefined]);
});
