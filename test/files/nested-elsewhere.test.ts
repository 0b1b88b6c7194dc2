// A nested `.git` that leads out of the sandbox.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { createWorld, textAt, writeFiles } from "../support/world.ts";

test("no restore or fork moves the branch of the repository that it leads to", async () => {
  await using world = await createWorld();
  await using offshoot = await open({ env: world.env });
  const session = await offshoot.createSession({ files: { "pointer/a": "1", "link/a": "1" } });
  await session.exec(`echo 'gitdir: ${world.repo}/.git' > pointer/.git; ln -s '${world.repo}/.git' link/.git`);
  world.provider.reply("Done", "Done");
  await session.prompt("First");
  const at = (await session.entries()).at(-1).seq;
  const skipped = (name) => ({ kind: "skipped", name, reason: expect.stringContaining("within the sandbox") });
  await expect(session.remove()).rejects.toMatchObject({ unmerged: [skipped("link/.git"), skipped("pointer/.git")] });

  await session.exec("rm pointer/.git link/.git; echo 2 > pointer/a");
  await session.prompt("Second");
  world.commit({ later: "1\n" }, "Later");
  await session.restore({ at });
  for (const each of [session, await session.fork({ at })]) expect((await each.exec("cat */a")).output).toBe("11");
  expect([world.git("log", "--format=%s"), world.git("status", "--short")]).toEqual(["Later\nFirst", ""]);
});

test.runIf(has("bubblewrap", hasBubblewrap))("when strict, no link deep in a git directory is followed", async () => {
  await using world = await createWorld();
  await using offshoot = await open({ env: world.env, isolation: "strict" });
  writeFiles(world.root, { "host/notes": "host-only\n" });
  const notes = join(world.root, "host/notes");
  const session = await offshoot.createSession({ repo: world.repo });
  const nested = `git init -q lib; git -C lib commit -q --allow-empty -m Own; ln -s '${notes}' lib/.git/shallow`;
  await session.exec(`${nested}; ln -sf '${notes}' "$(git rev-parse --git-dir)/logs/HEAD"; echo 1 > new`);
  await expect(session.remove()).rejects.toMatchObject({
    unmerged: expect.arrayContaining([expect.objectContaining({ kind: "skipped", name: "lib/.git" })]),
  });
  await session.exec("rm -rf lib");
  await session.commit({ message: "Ours" });
  expect([textAt(world.root, "host/notes"), existsSync(join(world.home, "nested"))]).toEqual(["host-only\n", false]);
});
