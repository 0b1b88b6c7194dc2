// Pushing to, starting from and syncing with a plain remote, which is no forge.
import { hash } from "node:crypto";
import { once } from "node:events";
import { chmodSync, existsSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { runOnRemote } from "../../src/sessions/remotes/connect.ts";
import { openRemote } from "../../src/sessions/remotes/remote.ts";
import { refused } from "../files/bench.ts";
import { hasProgram } from "../git/support.ts";
import { textAt, writeFiles } from "../support/world.ts";
import { benchWithRemote } from "./bench.ts";

function hook(folder, name, script) {
  writeFiles(folder, { [name]: `#!/bin/sh\n${script}\n` });
  chmodSync(join(folder, name), 0o755);
}

describe("push", () => {
  test("commits, pushes and remembers the branch, and leaves the user's checkout alone", async () => {
    await using bench = await benchWithRemote();
    await bench.create("idle");
    await refused(bench.push("idle"), "refused", "idle has no work to push");
    const folder = await bench.edited("s", "echo 1 > a");
    await refused(bench.push("s", { branch: "a:b" }), "bad_input", "cannot be a branch's name");
    await refused(bench.push("s", { remote: "--upload-pack=x" }), "not_found", "no remote '--upload-pack=x'");

    const pushed = await bench.push("s", { branch: "fix/a", message: "Change a" });
    expect(pushed).toEqual({
      remote: "origin",
      branch: "fix/a",
      commit: bench.there("rev-parse", "fix/a"),
      updated: true,
    });
    expect(bench.there("log", "--format=%s", "fix/a")).toBe("Change a\nFirst");
    expect(await bench.push("s")).toEqual({ ...pushed, updated: false });
    bench.sh("echo 2 > a", folder);
    await bench.push("s");
    expect(bench.there("show", "fix/a:a")).toBe("2");
    expect(bench.there("branch", "--format=%(refname:short)")).toBe("fix/a\nmain");
    expect([textAt(bench.repo, "a"), bench.git("status", "--porcelain")]).toEqual(["0\n", ""]);

    bench.git("remote", "remove", "origin");
    await bench.edited("t", "echo 1 > a");
    await refused(bench.push("t"), "not_found", "has no remote");
  });

  test("passes the gate, also for the agent's own commits and for work that was merged only here", async () => {
    const token = "ghp_0123456789abcdefghijABCDEFGHIJ012345";
    await using bench = await benchWithRemote({ env: { DEPLOY_TOKEN: token } });
    const folder = await bench.edited(
      "s",
      "printf '<<<<<<< a\\n1\\n=======\\n2\\n>>>>>>> b\\n' > a; git commit -qam Markers",
    );
    await refused(bench.push("s"), "conflict", "Conflict markers are still in a");
    bench.sh(`echo ${token} > a; git commit -qam Key; echo 1 > a`, folder);
    await refused(bench.push("s"), "secret_found", "Earlier commits of the work have secrets: a");
    await bench.merge("s", { allowSecrets: true });
    await refused(bench.push("s"), "secret_found", "Earlier commits");
    expect(bench.there("branch", "--format=%(refname:short)")).toBe("main");
  });

  test("refuses a secret in a text that it is given, or in a commit under the work", async () => {
    const token = "ghp_0123456789abcdefghijABCDEFGHIJ012345";
    await using bench = await benchWithRemote({ env: { DEPLOY_TOKEN: token } });
    bench.commit({ config: token }, "Configure");
    bench.commit({ config: "clean" }, "Take it out");
    await bench.edited("s", "echo 1 > a");
    await refused(bench.push("s", { message: `Use ${token}` }), "secret_found", "given holds DEPLOY_TOKEN");
    await refused(bench.pr("s", { body: `Log: ${token}` }), "secret_found", "given holds DEPLOY_TOKEN");
    await refused(bench.push("s"), "secret_found", "have secrets: config");
    expect(bench.there("branch", "--format=%(refname:short)")).toBe("main");
    await bench.push("s", { allowSecrets: true });
    expect(await bench.push("s")).toMatchObject({ updated: false });
  });

  test("replaces its own commits, but never a reviewer's, even after a rewind to before their sync", async () => {
    await using bench = await benchWithRemote();
    await bench.create("s");
    const first = await bench.run("s", "echo 1 > a");
    await bench.push("s");
    await bench.run("s", "echo 2 > a; git commit -qa --amend -m Amended");
    await bench.push("s");
    expect(bench.there("log", "--format=%s", "session/s")).toBe("Amended\nFirst");

    const theirs = bench.othersPush("session/s", "echo r > r");
    await bench.run("s", "echo 3 > a");
    await refused(bench.push("s"), "conflict", "origin/session/s has commits that s lacks");
    expect(await bench.sync("s", { from: "origin/session/s" })).toMatchObject({ files: ["r"], conflicts: [] });
    const { commit } = await bench.push("s");
    expect(bench.there("merge-base", theirs, "session/s")).toBe(theirs);

    await bench.rewind("s", { at: first });
    await refused(bench.push("s"), "conflict", "has commits that s lacks");
    expect(bench.there("rev-parse", "session/s")).toBe(commit);
  });

  test("does not overwrite a commit that arrives during the push, and never rewrites the base", async () => {
    await using bench = await benchWithRemote();
    const folder = await bench.edited("s", "echo 1 > a");
    await bench.push("s", { branch: "main" });
    bench.sh("echo again > a; git commit -qa --amend -m Again", folder);
    await refused(bench.push("s"), "conflict", "origin/main has commits that s lacks");

    await bench.push("s", { branch: "side" });
    bench.sh("echo 2 > a", folder);
    hook(join(bench.repo, ".git/hooks"), "pre-push", `git --git-dir=${bench.remote} update-ref refs/heads/side main`);
    await expect(bench.push("s")).rejects.toMatchObject({ message: expect.stringContaining("side") });
    expect(bench.there("rev-parse", "side")).toBe(bench.there("rev-parse", "main"));
  });

  test("leaves behind a commit that the user has amended away, and names those that are only unpushed", async () => {
    await using bench = await benchWithRemote();
    bench.commit({ config: "key\n" }, "Configure");
    const withKey = bench.git("rev-parse", "HEAD");
    await bench.edited("s", "echo 1 > a");
    await bench.edited("t", "echo other > config");
    bench.sh("echo clean > config; git commit -qa --amend --no-edit");

    expect((await bench.push("s")).warnings).toEqual([
      "s was rebased on main, which had replaced commits under it.",
      "The push has 1 commit that s builds on, and that origin/main lacks.",
    ]);
    expect([bench.there("show", "session/s:config"), bench.there("show", "session/s:a")]).toEqual(["clean", "1"]);
    await refused(bench.push("t"), "conflict", "conflicts with it in config. Nothing was pushed");
    expect(textAt(await bench.path("t"), "config")).toBe("other\n");
    expect(() => bench.there("cat-file", "-e", withKey)).toThrow();
  });

  test("runs the user's own pre-push hook, and words what a remote refuses", async () => {
    await using bench = await benchWithRemote({
      files: { a: "0\n", "hooks/pre-push": "#!/bin/sh\necho Tests fail\nexit 1\n" },
    });
    bench.sh("chmod +x hooks/pre-push; git commit -qam Hook; git push -q; git config core.hooksPath hooks");
    const escaped = join(bench.root, "escaped");
    await bench.edited("s", `printf '#!/bin/sh\\ntouch ${escaped}\\n' > hooks/pre-push`);
    await refused(bench.push("s"), "hook_failed", "The pre-push hook refused. Nothing was pushed.\nTests fail");
    expect(existsSync(escaped)).toBe(false);

    hook(join(bench.remote, "hooks"), "pre-receive", "echo Name the ticket >&2; exit 1");
    await refused(bench.push("s", { verify: false, branch: "typo" }), "refused", "remote: Name the ticket");
    hook(join(bench.remote, "hooks"), "pre-receive", "echo Open it at https://code.test/new/s >&2");
    const link = { number: null, url: "https://code.test/new/s", state: null, branch: "session/s" };
    expect(await bench.pr("s", { verify: false })).toEqual(link);
    expect(await bench.pr("s", { verify: false })).toEqual(link);

    bench.git("remote", "set-url", "origin", join(bench.root, "gone"));
    await refused(bench.push("s"), "git_failed", "Git could not use origin");
  });

  test.skipIf(!hasProgram("git-lfs"))("sends LFS files, even without hooks", async () => {
    await using bench = await benchWithRemote();
    bench.sh(
      `git remote set-url origin file://${bench.remote}; git lfs install; git lfs track '*.bin'; git add -A; git commit -qm LFS`,
    );
    await bench.edited("s", "echo large > data.bin");
    await bench.push("s", { verify: false });
    bench.git("clone", "--quiet", "--branch", "session/s", `file://${bench.remote}`, "../clone");
    expect(textAt(bench.root, "clone/data.bin")).toBe("large\n");
  });

  test.skipIf(!hasProgram("git-lfs"))("signs Git LFS in with the forge's token", async () => {
    await using bench = await benchWithRemote({ env: { FORGE_TOKEN: "the-token" } });
    const logins = [];
    await using server = createServer(({ url, headers: { authorization } }, response) => {
      if (!authorization) return void response.writeHead(401, { "www-authenticate": "Basic" }).end();
      if (!url.endsWith("/objects/batch")) return void response.writeHead(404).end();
      logins.push(atob(authorization.replace("Basic ", "")));
      response.writeHead(200, { "content-type": "application/vnd.git-lfs+json" }).end(JSON.stringify({ objects }));
    }).listen(0, "127.0.0.1");
    const objects = [{ oid: hash("sha256", "large\n"), size: 6 }];
    await once(server, "listening");
    const url = `http://127.0.0.1:${server.address().port}`;
    writeFiles(bench.home, { "config.yaml": `forges: [{ url: "${url}", kind: gitea, token_env: FORGE_TOKEN }]` });
    bench.sh(`git remote add lfs ${url}/me/project.git; git lfs install; git lfs track '*.bin'`);
    bench.commit({ "data.bin": "large\n" }, "Data");

    const { code } = await bench.open(async (runtime) => {
      const remote = await openRemote({ runtime, userFolder: bench.repo }, "lfs");
      return runOnRemote(remote, ["lfs", "push", "lfs", "main"], { timeoutMs: 60_000 });
    });
    expect([code, ...logins]).toEqual([0, "x-access-token:the-token"]);
  });
});

test("a session starts from a remote's branch and syncs with it, while the user's own stays behind", async () => {
  await using bench = await benchWithRemote();
  const before = bench.git("rev-parse", "main");
  bench.othersPush("main", "echo 1 > theirs");
  const folder = await bench.edited("s", "echo 1 > a", { base: "origin/main" });
  await bench.edited("local", "echo 1 > b");
  expect(textAt(folder, "theirs")).toBe("1\n");

  bench.othersPush("main", "echo 2 > theirs");
  expect(await bench.sync("s")).toMatchObject({ from: "origin/main", files: ["theirs"] });
  expect(await bench.sync("local", { from: "origin/main" })).toMatchObject({ files: ["theirs"] });
  expect([await bench.changed("s"), await bench.changed("local")]).toEqual([["a"], ["b"]]);
  expect(bench.git("rev-parse", "main")).toBe(before);
  await refused(bench.merge("s"), "bad_input", "origin/main is a remote's branch");
  await refused(bench.sync("s", { from: "origin/none" }), "not_found", "origin has no branch 'none'");

  bench.git("remote", "set-url", "origin", join(bench.root, "gone"));
  await refused(bench.sync("s"), "git_failed", "Git could not use origin");
  await bench.create("offline", { base: "origin/main" });
  expect(bench.notices.at(-1)).toContain("origin/main is taken as it was last fetched");
  expect(textAt(await bench.path("offline"), "theirs")).toBe("2\n");
});
