// Worktrees of the repository that lie inside its own folder, as those of Claude Code do.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createBench, refused } from "../files/bench.ts";
import { textAt, writeFiles } from "../support/world.ts";
import { agentSays } from "./support.ts";

const addWorktree = (path) => `git worktree add -q --detach ${path}; echo theirs >${path}/a`;
const commitAll = "git add -A 2>/dev/null; git commit -qm All; git ls-tree -r --name-only HEAD";

test("the user's is in no diff or commit, and no rewind or merge minds it", async () => {
  await using bench = await createBench();
  const path = ".claude/worktrees/x";
  bench.sh(`${addWorktree(path)}; mkdir -p ~/.config/git; echo '*.log' >~/.config/git/ignore`);
  await bench.create("plain");
  expect(bench.notices).toEqual([]);
  await bench.edited("brought", "echo 1 >b", { withChanges: true });
  expect(existsSync(join(await bench.path("brought"), path))).toBe(false);
  expect((await bench.merge("brought")).files).toEqual(["b"]);

  await bench.create("here", { here: true });
  const start = await bench.run("here", "true");
  expect(await agentSays(bench, "here", `echo 1 >c; : >x.log; echo edited >${path}/a; ${commitAll}`)).toBe("a\nb\nc");
  expect(await bench.changed("here")).toEqual(["c"]);
  await bench.rewind("here", { at: start }, { force: true });
  expect([textAt(bench.repo, "c"), textAt(bench.repo, path, "a")]).toEqual([undefined, "edited\n"]);
});

test("the agent's is left out too, even if it was committed by the command that made it", async () => {
  await using bench = await createBench();
  await bench.create("s");
  const start = await bench.run("s", `echo 1 >b; ${addWorktree("first")}`);
  const same = `${addWorktree(".claude/worktrees/x")}; ${commitAll}`;
  expect(await agentSays(bench, "s", same)).toBe("a\nb");
  await bench.run("s", `${addWorktree("careless")}; ${commitAll}`);
  expect(await bench.changed("s")).toEqual(["b"]);
  expect((await bench.merge("s")).files).toEqual(["b"]);
  expect(bench.git("ls-tree", "-r", "--name-only", "main")).toBe("a\nb");

  const folder = await bench.path("s");
  writeFiles(folder, { "first/a": "later\n" });
  await bench.rewind("s", { at: start });
  expect(["first", "careless", ".claude/worktrees/x"].map((path) => textAt(folder, path, "a"))).toEqual([
    "later\n",
    "theirs\n",
    "theirs\n",
  ]);
});

test("the root of a bare clone says what it is, and where its worktrees are", async () => {
  await using bench = await createBench();
  const cwd = join(bench.root, "project");
  bench.sh(`git clone -q --bare . ${cwd}/.bare; cd ${cwd}; echo 'gitdir: ./.bare' >.git; git worktree add -q main`);
  bench.repo = cwd;
  for (const here of [false, true]) {
    const creating = bench.create("s", { here });
    await refused(creating, "not_a_repository", `${cwd} is a bare repository`);
    await expect(creating).rejects.toMatchObject({ hint: `Go into one of its worktrees: ${cwd}/main.` });
  }
  bench.repo = join(cwd, "main");
  await bench.edited("s", "echo 1 >a");
  await bench.merge("s");
  expect(textAt(cwd, "main/a")).toBe("1\n");
});
