// The agent's own git, which must behave as the user's does.
import { appendFileSync, existsSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createBench, refused } from "../files/bench.ts";
import { textAt, writeFiles } from "../support/world.ts";
import { agentSays, confineModes, hasProgram, tryCommit, writeScripts } from "./support.ts";

const says = (word) => `echo ${word}; exit 1`;

describe.each(confineModes)("with confinement %s", (OFFSHOOT_CONFINE) => {
  test("the user's hooks run as they are now, in a fork and a rebuilt folder too, and cannot be changed", async () => {
    await using bench = await createBench({ env: { OFFSHOOT_CONFINE } });
    const hooks = join(bench.repo, ".git/hooks");
    await bench.create("s");
    expect(await agentSays(bench, "s", `${tryCommit}; echo made`)).toBe("made");

    writeScripts(hooks, { "pre-commit": '. "$(dirname "$0")/../words"; echo "$word"; exit 1' });
    writeFiles(bench.repo, { ".git/words": "word=plain" });
    const before = textAt(hooks, "pre-commit");
    const overwrite = '(echo "exit 0" >"$(git rev-parse --git-path hooks)/pre-commit") 2>/dev/null || true';
    expect(await agentSays(bench, "s", `${tryCommit}; ${overwrite}`)).toBe("plain\nrefused");
    expect(textAt(hooks, "pre-commit")).toBe(before);

    await bench.fork("s", "f");
    await bench.archive("s");
    for (const name of ["s", "f"]) expect(await agentSays(bench, name, tryCommit)).toBe("plain\nrefused");
    rmSync(join(hooks, "pre-commit"));
    expect(await agentSays(bench, "s", `${tryCommit}; echo made`)).toBe("made");
  });

  test("a hook folder outside the work tree is used, and not written to", async () => {
    await using bench = await createBench({ env: { OFFSHOOT_CONFINE } });
    const hooks = join(bench.root, "hooks");
    writeScripts(hooks, { "commit-msg": says("outside") });
    await bench.create("s");
    for (const setting of [`--global core.hooksPath ${hooks}`, "core.hooksPath ../hooks"]) {
      bench.sh(`git config ${setting}`);
      const add = '(: >"$(git rev-parse --git-path hooks)/post-commit") 2>/dev/null || true';
      expect(await agentSays(bench, "s", `${tryCommit}; ${add}`)).toBe("outside\nrefused");
    }
    expect(existsSync(join(hooks, "post-commit"))).toBe(false);
  });
});

test("a hook that lies in the work tree is the sandbox's version, however git is led to it", async () => {
  await using bench = await createBench();
  writeScripts(bench.repo, { "tools/pre-commit": says("users") });
  bench.commit({});
  await bench.edited("s", "sed s/users/sessions/ tools/pre-commit >x; cat x >tools/pre-commit; rm x");
  for (const script of [
    "mkdir -p .git/hooks; ln -s ../../tools/pre-commit .git/hooks",
    "rm -r .git/hooks; ln -s ../tools .git/hooks",
    "rm .git/hooks; git config core.hooksPath tools",
    'git config core.hooksPath "$PWD/tools"',
  ]) {
    bench.sh(script);
    expect(await agentSays(bench, "s", tryCommit), script).toBe("sessions\nrefused");
  }
  // The sandbox lacks a folder that was made after it.
  writeScripts(bench.repo, { "later/pre-commit": says("later") });
  bench.git("config", "core.hooksPath", "later");
  expect(await agentSays(bench, "s", tryCommit)).toBe("later\nrefused");
});

test("a hook that finds its way from its own path, or through .git/, works on the session's files", async () => {
  await using bench = await createBench({ files: { a: "users\n" } });
  const hooks = join(bench.repo, ".git/hooks");
  writeScripts(hooks, {
    "pre-commit": 'here=$(cd "$(dirname "$0")" && pwd); . "$here/words"; cd "$here/../.."; echo "$word $(cat a)"',
    "post-commit": "[ ! -x .git/hooks/more ] || .git/hooks/more",
    words: "word=checked",
    more: "echo more",
  });
  bench.git("config", "core.fsmonitor", ".git/hooks/monitor");
  const folder = await bench.edited("s", "echo sessions >a");
  expect(await agentSays(bench, "s", tryCommit)).toBe("checked sessions\nmore");
  expect(textAt(folder, ".git")).toMatch(/^gitdir: /);
  appendFileSync(join(hooks, "pre-commit"), "exit 1\n");
  await refused(bench.commitWork("s"), "hook_failed", "checked sessions");

  bench.sh("mv .git/hooks/pre-commit check; ln -s ../../check .git/hooks/pre-commit");
  bench.sh(`cp ${bench.repo}/check .`, folder);
  await refused(bench.commitWork("s"), "hook_failed", "checked sessions");
});

test("settings apply as they do in the user's folder, and the agent's own win", async () => {
  await using bench = await createBench();
  const { HOME } = bench.env;
  writeFiles(HOME, {
    dir: '[user]\nemail = work@example.com\n[x "a.b"]\nmany = dir\n',
    branch: "[x]\nbranch = yes\n",
    remote: "[x]\nremote = yes\n",
    elsewhere: "[commit]\ngpgSign\n",
  });
  const conditions = {
    dir: `gitdir:${bench.repo}/`,
    branch: "onbranch:side",
    remote: "hasconfig:remote.*.url:https://example.com/**",
    elsewhere: `gitdir:${bench.home}/`,
  };
  const includes = Object.entries(conditions).map(([path, when]) => `[includeIf "${when}"]\npath = ${path}\n`);
  appendFileSync(join(HOME, ".gitconfig"), `[x "a.b"]\nmany = global\n${includes.join("")}`);
  bench.sh(`git remote add origin https://example.com/r; git worktree add -q ../side
    git config extensions.worktreeConfig true; git -C ../side config --worktree user.name Side`);
  bench.repo = join(bench.root, "side");
  await bench.create("s");

  const ask = "git config --get-all x.a.b.many; git config x.branch; git config x.remote";
  const author = "git log -1 --format='%an %ae'";
  expect(await agentSays(bench, "s", `${ask}; ${tryCommit}; ${author}`)).toBe(
    "global\ndir\nyes\nyes\nSide work@example.com",
  );
  writeFiles(HOME, { dir: "[user]\nemail = new@example.com\n" });
  expect(await agentSays(bench, "s", `git config user.name Agent; ${tryCommit}; ${author}; echo 1 >a`)).toBe(
    "Agent new@example.com",
  );
  await bench.commitWork("s");
  expect(bench.sh(`${author} session/s`).trim()).toBe("Side new@example.com");
});

test("the agent's own exclude rules and attributes stay beside the user's, and go with forks", async () => {
  await using bench = await createBench();
  await bench.create("s");
  const info = (name) => `"$(git rev-parse --git-path info/${name})"`;
  await bench.run("s", `echo notes >>${info("exclude")}; echo 'a mine' >>${info("attributes")}; : >notes; : >b`);
  bench.sh("mkdir -p .git/info; echo b >.git/info/exclude; echo 'a theirs' >.git/info/attributes");
  await bench.fork("s", "f");
  for (const name of ["s", "f"]) {
    const command = "ls notes; git status --short; git check-attr mine theirs -- a";
    expect(await agentSays(bench, name, command)).toBe("notes\na: mine: set\na: theirs: set");
    expect(await bench.changed(name)).toEqual([]);
  }
});

test.skipIf(!hasProgram("git-crypt"))("git-crypt works, and its key is in no checkpoint", async () => {
  await using bench = await createBench();
  bench.sh("git-crypt init");
  bench.commit({ ".gitattributes": "secret filter=git-crypt diff=git-crypt\n", secret: "one\n" });
  await bench.create("s");
  const ownKey = "git init -q inner; cd inner; git-crypt init";
  await bench.run("s", `echo two >secret; git commit -qam Two; ${ownKey}`);
  await refused(bench.remove("s"), "refused", "inner/.git/git-crypt");
  const fork = await bench.fork("s", "f");
  expect(existsSync(join(fork, "inner/.git/HEAD"))).toBe(true);
  expect(existsSync(join(fork, "inner/.git/git-crypt"))).toBe(false);
  const command =
    "rm -rf inner; git checkout -q HEAD~ secret; cat secret; echo three >secret; git diff HEAD --name-only";
  expect(await agentSays(bench, "f", command)).toBe("one\nsecret");

  await bench.merge("f");
  expect(textAt(bench.repo, "secret")).toBe("three\n");
  for (const commit of ["main", "main~"])
    expect(bench.git("cat-file", "blob", `${commit}:secret`)).toMatch(/^\0GITCRYPT/);
  // The user's key is only linked, and a checkpoint does not hold even the link.
  const key = join(bench.repo, ".git/git-crypt/keys/default");
  const bytes = readFileSync(key);
  await bench.run("s", "rm -rf inner; git-crypt lock || true");
  expect(readFileSync(key)).toEqual(bytes);
  rmSync(join(bench.repo, ".git/git-crypt"), { recursive: true });
  expect(bench.sh("ls $(git rev-parse --git-dir)", await bench.fork("f", "g"))).not.toContain("git-crypt");
});

test.skipIf(!hasProgram("git-crypt"))(
  "no plaintext is committed once the user has locked their repository",
  async () => {
    await using bench = await createBench();
    bench.sh("git-crypt init; git-crypt export-key ../key");
    bench.commit({ ".gitattributes": "secret filter=git-crypt\n", secret: "one\n" });
    await bench.create("s");
    await bench.run("s", "echo changed >secret");
    bench.sh("git-crypt lock");
    await refused(bench.merge("s"), "secret_found", "secret would be committed unencrypted");
    const folder = await bench.fork("s", "f");
    expect(await agentSays(bench, "f", "git commit -qam Two 2>/dev/null || echo refused")).toBe("refused");

    bench.sh("git -c filter.git-crypt.required=false commit -qam Plain", folder);
    bench.sh("git-crypt unlock ../key");
    await refused(bench.merge("f"), "secret_found", "Earlier commits of the work have secrets: secret (not encrypted)");
    await bench.merge("f", { squash: true });
    expect(bench.git("cat-file", "blob", "main:secret")).toMatch(/^\0GITCRYPT/);
    expect(textAt(bench.repo, "secret")).toBe("changed\n");
  },
);

const withLfs = test.skipIf(!hasProgram("git-lfs")).each(["repo/.git/lfs", "user/lfs"]);
withLfs("LFS reads the user's objects in %s with no remote, and has its hooks", async (storage) => {
  await using bench = await createBench();
  if (storage === "user/lfs") bench.git("config", "lfs.storage", join(bench.root, storage));
  bench.sh("git lfs install --local; git lfs track '*.bin'");
  for (const text of ["one\n", "two\n"]) bench.commit({ "a.bin": text });
  await bench.create("s");
  const command = `git checkout -q HEAD~ a.bin; cat a.bin; echo three >a.bin; git commit -qam Three
    git show HEAD:a.bin | head -1; grep -c 'git lfs pre-push' "$(git rev-parse --git-path hooks)/pre-push"`;
  expect(await agentSays(bench, "s", command)).toBe("one\nversion https://git-lfs.github.com/spec/v1\n1");
});
