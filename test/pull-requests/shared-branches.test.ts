// Branches and pull requests that somebody else changes too: a reviewer, or another session.
import { describe, expect, test } from "vitest";
import { refused } from "../files/bench.ts";
import { hasForge, testForge } from "../support/forge/index.ts";
import { writeFiles } from "../support/world.ts";
import { benchWithForge, benchWithRemote } from "./bench.ts";

const amend = "git add -A; GIT_COMMITTER_DATE='2099-01-01T00:00:00Z' git commit -q --amend --no-edit";

describe("after a reviewer has force-pushed", () => {
  test("a sync does not bring back what they amended away, and the work stays the session's", async () => {
    await using bench = await benchWithRemote();
    const folder = await bench.edited("s", "echo 1 > a; echo private > notes");
    await bench.push("s");
    const theirs = bench.othersForcePush("session/s", `rm notes; ${amend}`);
    bench.sh("echo 1 > b; git add b; git commit -qm Second; echo 1 > c", folder);
    await refused(bench.push("s"), "conflict", "has commits that s lacks");

    expect(await bench.sync("s", { from: "origin/session/s" })).toMatchObject({ files: ["notes"], conflicts: [] });
    expect(await bench.changed("s")).toEqual(["a", "b", "c"]);
    await bench.push("s");
    expect(bench.there("rev-parse", "session/s~2")).toBe(theirs);
    expect(bench.there("log", "--oneline", "session/s", "--", "notes")).toBe("");
  });

  test("a sync keeps the pushed work, if their commits are no new version of it", async () => {
    await using bench = await benchWithRemote();
    await bench.edited("s", "echo 1 > a");
    await bench.push("s");
    bench.othersForcePush("session/s", "git reset -q --hard origin/main; echo r > r; git add r; git commit -qm Theirs");
    await bench.sync("s", { from: "origin/session/s" });
    expect(await bench.changed("s")).toEqual(["a", "r"]);
  });

  test("the merge counts, but not for a commit that the session has amended since", async () => {
    await using bench = await benchWithForge("github");
    await bench.edited("s", "echo 1 > a");
    await bench.pr("s");
    bench.othersForcePush("session/s", `echo 2 > a; ${amend}`);
    await bench.forge.merge(1, "squash");
    expect(await bench.remove("s")).toMatchObject({ removed: true });

    const folder = await bench.edited("t", "echo 1 > b");
    await bench.pr("t");
    await bench.forge.merge(2, "squash");
    bench.sh(`echo 2 > b; ${amend}`, folder);
    bench.env.FORGE_TOKEN = "";
    await bench.push("t");
    Object.assign(bench.env, bench.forge.env);
    await expect(bench.remove("t")).rejects.toMatchObject({ unmerged: [{ name: "b" }] });
  });
});

test("a merge counts when the reviewer and the session have each merged the base in", async () => {
  await using bench = await benchWithForge("github");
  await bench.edited("s", "echo 1 > a");
  const { commit } = await bench.push("s");
  await bench.pr("s");
  // The two then have two merge bases, and the base's is made to sort first.
  const early = `n=0; until [ "$(git rev-parse HEAD)" \\< ${commit} ]; do git commit -q --amend -m "Try $((n += 1))"; done`;
  bench.othersForcePush("main", `echo 1 > r; git add r; git commit -qm Theirs; ${early}`);
  bench.othersForcePush("session/s", "git merge -q --no-edit origin/main");
  await bench.sync("s", { from: "origin/main" });
  await bench.forge.merge(1, "squash");
  await bench.status("s");
  expect(await bench.changed("s")).toEqual([]);
});

test("a merge counts for a session that started from no branch", async () => {
  await using bench = await benchWithForge("github");
  bench.git("checkout", "--quiet", "--detach");
  const folder = await bench.edited("s", "echo 1 > a");
  await bench.pr("s");
  await bench.forge.merge(1, "squash");
  bench.sh("echo 1 > b", folder);
  await expect(bench.remove("s")).rejects.toMatchObject({ unmerged: [{ name: "b" }] });
  expect((await bench.push("s")).warnings).toContainEqual(expect.stringContaining("is merged, and does not get this"));
  expect(await bench.changed("s")).toEqual(["b"]);
});

test("a session that is refused another's branch does not take its pull request", async () => {
  await using bench = await benchWithForge("github");
  await bench.edited("s", "echo 1 > a");
  await bench.edited("t", "echo 1 > b");
  await bench.pr("s", { branch: "fix" });
  await refused(bench.pr("t", { branch: "fix" }), "conflict", "origin/fix has commits that t lacks");
  expect(await bench.pr("t")).toMatchObject({ number: 2, branch: "session/t" });
});

test("after a squash, a branch that the session did not create is not rewritten", async () => {
  await using bench = await benchWithForge("github");
  await bench.edited("first", "echo 1 > a");
  await bench.pr("first", { branch: "develop" });
  const folder = await bench.edited("s", "echo 2 > a", { pr: 1 });
  const { commit } = await bench.push("s");
  await bench.forge.merge(1, "squash");
  bench.sh("echo 3 > a", folder);
  await refused(bench.push("s"), "conflict", "was merged, and a push would rewrite origin/develop");
  expect(await bench.forge.refAt("refs/heads/develop")).toBe(commit);
  expect(await bench.pr("s", { branch: "more" })).toMatchObject({ number: 2, state: "open" });
});

test("a pull request's number is not looked up in the repository that the remote has moved to", async () => {
  await using bench = await benchWithForge("github");
  await using moved = await testForge("github");
  await bench.edited("s", "echo 1 > a");
  await bench.pr("s");
  bench.git("remote", "remove", "origin");
  writeFiles(bench.home, { "config.yaml": "" });
  await moved.connect(bench);
  await bench.edited("other", "echo 1 > b");
  await bench.pr("other", { title: "Another's" });
  expect(await bench.pr("s", { title: "Mine" })).toMatchObject({ number: 2 });
  expect((await moved.pullRequests()).map(({ title }) => title)).toEqual(["Another's", "Mine"]);
});

test.skipIf(!hasForge("gitea"))(
  "on gitea, what reaches a branch after its merge does not count as merged, and an edited comment is new",
  async () => {
    await using bench = await benchWithForge("gitea");
    const { forge } = bench;
    const folder = await bench.edited("s", "echo 1 > a");
    await bench.pr("s");
    await forge.merge(1, "squash");
    const theirs = await forge.commit("session/s", { late: "1\n" });
    bench.git("fetch", "--quiet");
    bench.sh("echo 2 > a", folder);
    await refused(bench.push("s"), "conflict", "a push would rewrite origin/session/s");
    expect(await forge.refAt("refs/heads/session/s")).toBe(theirs);

    bench.git("push", "--quiet", "origin", ":session/s");
    await bench.remove("s", { force: true });
    await bench.edited("s", "echo 1 > b");
    await bench.push("s");
    expect(await bench.pr("s")).toMatchObject({ number: 2, state: "open" });
    expect(await bench.changed("s")).toEqual(["b"]);

    await forge.comment(2, { body: "Make it two." });
    await bench.feedback("s");
    const [{ id }] = await forge.api("GET", `/repos/${forge.owner}/project/issues/2/comments`);
    await forge.api("PATCH", `/repos/${forge.owner}/project/issues/comments/${id}`, { body: "Make it three." });
    expect(await bench.feedback("s")).toContain("Make it three.");
    expect(await bench.feedback("s")).toBeNull();
  },
);
