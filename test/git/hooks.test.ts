// The hooks that Offshoot's own commits run.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";
import { argumentsOf } from "../../src/exec/processes/signals.ts";
import { createBench, refused } from "../files/bench.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { textAt, until } from "../support/world.ts";
import { agentSays, hasProgram, tryCommit, writeScripts } from "./support.ts";

const install = (bench, scripts) => writeScripts(join(bench.repo, ".git/hooks"), scripts);
const refs = (bench) => bench.git("for-each-ref", "refs/heads");

test("pre-commit sees all the work staged; a refusal shows its output, keeps its edits, and moves nothing", async () => {
  await using bench = await createBench({ files: { a: "0\n", gone: "0\n", same: "0\n" } });
  const folder = await bench.edited("s", "echo staged >a; git add a; echo 1 >a; echo 1 >new; rm gone");
  const hook = "git diff --cached --name-status; git diff-files --name-only; echo tidy >new; git add new; exit 3";
  install(bench, { "pre-commit": hook });
  const before = refs(bench);
  await refused(
    bench.merge("s"),
    "hook_failed",
    "The pre-commit hook refused, with exit code 3. Nothing was committed.\nM\ta\nD\tgone\nA\tnew",
  );
  expect(refs(bench)).toBe(before);
  expect(bench.sh("git show :a; git status --short", folder)).toBe("staged\nMM a\n D gone\n?? new");

  // Only a checkpoint can give it back.
  bench.sh(`rm -r '${folder}'`);
  await bench.merge("s", { verify: false });
  expect(textAt(bench.repo, "new")).toBe("tidy\n");
});

test("what a hook reformats is committed whether or not it restages, and is checked again", async () => {
  await using bench = await createBench();
  const folder = await bench.edited("s", "echo 1 >a; echo 1 >b");
  install(bench, { "pre-commit": "printf '<<<<<<< x\\n=======\\n>>>>>>> y\\n' >a" });
  await refused(bench.commitWork("s"), "conflict", "a");

  bench.sh("echo 1 >a", folder);
  install(bench, { "pre-commit": "git rm -q --cached b" });
  await refused(bench.commitWork("s"), "hook_failed", "what is staged for b,");

  install(bench, { "pre-commit": "echo tidy >a; echo tidy >b; git add b" });
  await bench.commitWork("s");
  expect(bench.git("show", "session/s:a", "session/s:b")).toBe("tidy\ntidy");
  expect(bench.sh("cat a b; git status --short", folder)).toBe("tidy\ntidy");
});

test("the hooks for messages refuse or rewrite those of commits, syncs, merges and squashes", async () => {
  await using bench = await createBench();
  for (const name of ["s", "t"]) await bench.edited(name, `echo 1 >${name}`);
  const moveMain = (name) => bench.sh(`echo 1 >${name}; git add -A; git -c core.hooksPath=none commit -qm Theirs`);
  const lastMessage = (ref) => bench.git("log", "-1", "--format=%B", ref);
  install(bench, {
    "prepare-commit-msg": 'echo "From $2" >>"$1"',
    "commit-msg": 'if grep -q WIP "$1"; then echo No WIP; exit 1; fi; echo "By $GIT_AUTHOR_NAME" >>"$1"',
  });
  await refused(bench.commitWork("s", { message: "WIP" }), "hook_failed", "No WIP");
  for (const name of ["s", "t"]) await bench.commitWork(name, { message: "Work" });
  expect(lastMessage("session/s")).toBe("Work\nFrom message\nBy Test");

  moveMain("b");
  await bench.sync("s");
  expect(lastMessage("session/s")).toBe("Merge main into session/s\nFrom merge\nBy Test");
  moveMain("c");
  await bench.merge("s");
  expect(lastMessage("main")).toBe("Merge session/s into main\nFrom merge\nBy Test");

  const before = refs(bench);
  await refused(bench.merge("t", { squash: true, message: "WIP" }), "hook_failed", "No WIP");
  expect(refs(bench)).toBe(before);
  await bench.merge("t", { squash: true, message: "All" });
  expect(lastMessage("main")).toBe("All\nFrom message\nBy Test");
});

test("a hook that reads .git/COMMIT_EDITMSG by that name works, for the agent and for us", async () => {
  await using bench = await createBench();
  install(bench, { "commit-msg": "grep ^fix: .git/COMMIT_EDITMSG" });
  await bench.create("s");
  const command = `${tryCommit}; git commit -q --allow-empty -m 'fix: a'; test -f .git; echo 1 >a`;
  expect(await agentSays(bench, "s", command)).toBe("refused\nfix: a");
  install(bench, { "pre-commit": "test -f .git/HEAD" });
  await refused(bench.merge("s"), "hook_failed", "commit-msg hook refused, with exit code 1");
  await bench.merge("s", { message: "fix: b" });
  expect(textAt(await bench.path("s"), ".git")).toMatch(/^gitdir: /);
});

test("a freed folder is written again only for a hook, which may be one that only its checkpoint has", async () => {
  await using bench = await createBench();
  bench.git("config", "core.hooksPath", "hooks");
  const [plain, hooked] = [await bench.edited("plain", "echo 1 >a"), await bench.edited("hooked", "echo 1 >b")];
  writeScripts(hooked, { "hooks/pre-commit": "cat b; exit 1" });
  for (const name of ["plain", "hooked"]) await bench.archive(name);
  await bench.commitWork("plain");
  expect(existsSync(plain)).toBe(false);
  await refused(bench.commitWork("hooked"), "hook_failed", "committed.\n1");
});

test.skipIf(!has("bubblewrap", hasBubblewrap))(
  "hooks are confined, and the agent's config cannot turn them off",
  async () => {
    await using bench = await createBench({ env: { ANTHROPIC_AUTH_TOKEN: "of-the-provider" } });
    await bench.edited("s", "echo 1 >a; git config core.hooksPath /dev/null");
    install(bench, {
      "pre-commit": `touch '${bench.repo}/escaped' 2>/dev/null; echo "[$ANTHROPIC_AUTH_TOKEN]"; exit 1`,
    });
    await refused(bench.commitWork("s"), "hook_failed", "\n[]");
    expect(existsSync(join(bench.repo, "escaped"))).toBe(false);
  },
);

test("Ctrl-C ends a hook that hangs, and --no-verify skips it", async () => {
  await using bench = await createBench({ env: { OFFSHOOT_CONFINE: "off" } });
  await bench.edited("s", "echo 1 >a");
  install(bench, { "pre-commit": `echo $$ >'${bench.root}/pid'; exec sleep 600` });
  const before = refs(bench);
  const merging = bench.start("merge", "s");
  const pid = Number(await until(() => textAt(bench.root, "pid")));
  expect((await merging.kill("SIGINT")).code).not.toBe(0);
  await until(async () => !(await argumentsOf(pid)));
  expect(refs(bench)).toBe(before);
  expect(await bench.json("merge", "s", "--no-verify")).toMatchObject({ files: ["a"] });
});

const husky = fileURLToPath(new URL("../../node_modules/husky/bin.js", import.meta.url));

test.skipIf(!has("husky", existsSync(husky)))("husky's hooks run in a fork, for the agent and for us", async () => {
  await using bench = await createBench({ files: { ".husky/pre-commit": "echo Not yet; exit 1\n" } });
  bench.sh(`'${process.execPath}' '${husky}'`);
  await bench.create("s");
  await bench.run("s", "echo 1 >a");
  await bench.fork("s", "f");
  expect(await agentSays(bench, "f", tryCommit)).toBe("Not yet\nhusky - pre-commit script failed (code 1)\nrefused");
  await refused(bench.merge("f"), "hook_failed", "Not yet\nhusky");
});

test.skipIf(!hasProgram("pre-commit"))("what the pre-commit framework fixes lands at the second try", async () => {
  const hook = { id: "tidy", name: "tidy", language: "system", entry: "sed -i.bak s/messy/tidy/", files: "txt$" };
  const config = JSON.stringify({ repos: [{ repo: "local", hooks: [hook] }] });
  await using bench = await createBench({ files: { ".pre-commit-config.yaml": config, ".gitignore": "*.bak\n" } });
  bench.sh("pre-commit install");
  await bench.edited("s", "echo messy >new.txt");
  await refused(bench.merge("s"), "hook_failed", "files were modified by this hook");
  await bench.merge("s");
  expect(textAt(bench.repo, "new.txt")).toBe("tidy\n");
});
