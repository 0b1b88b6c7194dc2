import { execFileSync } from "node:child_process";
import { chmodSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hang } from "../support/provider/index.ts";
import { bash, createWorld, textAt, write, writeFiles } from "../support/world.ts";

test("a call keeps its real result when its checkpoint fails, and the next run takes that checkpoint", async () => {
  await using world = await createWorld();
  const [git, broken] = [
    execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim(),
    join(world.root, "broken"),
  ];
  writeFiles(world.root, {
    "bin/git": `#!/bin/sh\n[ -e ${broken} ] && echo out of order >&2 && exit 9\nexec ${git} "$@"\n`,
  });
  chmodSync(join(world.root, "bin/git"), 0o755);
  const env = { PATH: `${join(world.root, "bin")}:${world.env.PATH}`, OFFSHOOT_CONFINE: "off" };

  world.provider.reply(bash(`echo new > b; echo finished; touch ${broken}`));
  const result = await world.json("run", "go", "--name", "s", { env, exit: 1 });
  expect(result.error).toMatchObject({ code: "git_failed", message: expect.stringContaining("out of order") });

  rmSync(broken);
  await world.prompt("s", "again");
  expect((await world.entries("s")).slice(2, 5)).toMatchObject([
    { kind: "tool_result", status: "ok", text: "finished" },
    { kind: "end", status: "failed" },
    { kind: "note", changed: ["b"] },
  ]);
});

test("a checkpoint that fails after the model was asked early ends the run, and shows nothing of that reply", async () => {
  await using world = await createWorld();
  const git = execFileSync("sh", ["-c", "command -v git"], { encoding: "utf8" }).trim();
  const [broken, asked] = [join(world.root, "broken"), join(world.root, "asked")];
  const fail = `until [ -e ${asked} ]; do sleep 0.01; done; exit 9`;
  writeFiles(world.root, { "bin/git": `#!/bin/sh\nif [ -e ${broken} ]; then ${fail}; fi\nexec ${git} "$@"\n` });
  chmodSync(join(world.root, "bin/git"), 0o755);
  const env = { PATH: `${join(world.root, "bin")}:${world.env.PATH}`, OFFSHOOT_CONFINE: "off", OFFSHOOT_OVERLAP: "on" };

  world.provider.reply(bash(`echo new > b; touch ${broken}`), hang({ text: ["Unwanted"] }));
  const running = world.start("run", "go", "--name", "s", "--events", { env });
  await world.provider.received(2);
  writeFiles(world.root, { asked: "" });
  expect(await running.done).toMatchObject({ code: 1, stdout: expect.not.stringContaining("Unwanted") });
  expect((await world.entries("s")).slice(2)).toMatchObject([{ status: "ok" }, { kind: "end", status: "failed" }]);
});

test.each(["index", "HEAD", "config", "packed-refs"])(
  "an agent that ruins its git's %s does not wedge the session",
  async (file) => {
    await using world = await createWorld();
    await world.begin(
      "s",
      "go",
      bash(`echo 1 > a; echo '[junk' > "$(git rev-parse --git-dir)/${file}"`),
      write("b", "2\n"),
      bash("git status --short"),
    );
    expect((await world.entries("s")).at(-2)).toMatchObject({ status: "ok", text: " M a\n?? b" });
    await world.json("merge", "s");
    expect([textAt(world.repo, "a"), textAt(world.repo, "b")]).toEqual(["1\n", "2\n"]);
  },
);
