// What src/forges/forge.ts promises, on a real Gitea and on the stand-in for GitHub.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { type Forge, forgeKinds } from "../../src/forges/forge.ts";
import { maxBodyChars, maxTitleChars } from "../../src/forges/text.ts";
import { hasForge, testForge } from "../support/forge/index.ts";
import { createWorld, until } from "../support/world.ts";
import { failureOf, forgeOf, text } from "./support.ts";

describe.each(forgeKinds)("%s", (kind) => {
  // A push to Gitea takes half a second, so the tests share a repository. Each has its own branch.
  describe.skipIf(!hasForge(kind))("forge", () => {
    let remote: Awaited<ReturnType<typeof testForge>>;
    let world: Awaited<ReturnType<typeof createWorld>>;
    let forge: Forge;
    beforeAll(async () => {
      [remote, world] = [await testForge(kind), await createWorld()];
      await remote.connect(world);
      forge = await forgeOf(remote);
      const branches = ["fix/é#1%20", "draft", "closed", "merge", "squash", "rebase", "talk", "renamed", "refused"];
      for (const [index, branch] of branches.entries()) {
        world.git("checkout", "--quiet", "-b", branch, "main");
        world.commit({ [`file-${index}`]: "one\ntwo\n", ...(branch === "talk" && { a: "1\n2\n" }) });
      }
      world.git("branch", "empty", "main");
      world.git("branch", "other-base", "main");
      world.git("push", "--quiet", "--all", "origin");
    });
    afterAll(async () => {
      await world[Symbol.asyncDispose]();
      await remote[Symbol.asyncDispose]();
    });

    const headOf = (branch) => ({ owner: remote.owner, branch });
    const open = (branch, more?) => forge.open(headOf(branch), { ...text, ...more });

    test("opens one pull request, however often it is asked, and follows its branch", async () => {
      const branch = "fix/é#1%20";
      expect(await forge.defaultBranch()).toBe("main");
      expect(await forge.pullRequestsFrom(headOf(branch))).toEqual([]);
      const opened = await open(branch);
      expect(opened).toEqual({
        ...text,
        number: expect.any(Number),
        url: expect.stringMatching(`^${remote.url}/${remote.owner}/project/pulls?/${opened.number}$`),
        state: "open",
        head: {
          branch,
          commit: world.git("rev-parse", branch),
          repository: { owner: remote.owner, name: "project", cloneUrl: remote.cloneUrl },
        },
        mergeCommit: null,
      });
      expect(await open(branch, { title: "Again" })).toEqual(opened);
      expect(await forge.pullRequestsFrom({ owner: remote.owner.toUpperCase(), branch })).toEqual([opened]);
      expect((await remote.pullRequests()).filter((each) => each.branch === branch)).toHaveLength(1);

      const commit = await remote.commit(branch, { more: "1\n" });
      await until(() => remote.refAt(`refs/pull/${opened.number}/head`) === commit);
      expect((await forge.pullRequest(opened.number)).head.commit).toBe(commit);
      await remote.close(opened.number);
    });

    test("changes only what is given, keeps a draft a draft, and takes the longest text whole", async () => {
      const { number, ...opened } = await open("draft", { isDraft: true, title: "fix: a thing" });
      expect(opened).toMatchObject({ title: "fix: a thing", isDraft: true });
      const title = "🌱".repeat(maxTitleChars / 2);
      expect(await forge.update(number, { title })).toMatchObject({ ...text, title, isDraft: true });
      const body = "🌱".repeat(maxBodyChars);
      const changes = { body, base: "other-base" };
      expect(await forge.update(number, changes)).toMatchObject({ ...changes, title, isDraft: true });
      expect(await failureOf(forge.update(number, { body: `${body}.` }))).toMatch(/^bad_input: .*at most 65536 char/);
      expect(await failureOf(forge.update(number, { title: "New", base: "gone" }))).toMatch(/no branch 'gone'/);
      expect(await forge.update(number, { body: "" })).toMatchObject({ body: "", title, base: "other-base" });
    });

    test("opens a new pull request after one was closed, and lists both", async () => {
      const first = await open("closed");
      await remote.close(first.number);
      const second = await open("closed");
      expect(await forge.pullRequestsFrom(headOf("closed"))).toEqual([second, { ...first, state: "closed" }]);
    });

    test("keeps a fork's branch apart from one of the same name, and outlives the fork", async () => {
      const fork = await remote.fork();
      const commit = await remote.commit("empty", { forked: "1\n" }, { to: fork.cloneUrl });
      const head = { owner: fork.owner, branch: "empty" };
      const opened = await forge.open(head, text);
      const repository = { owner: fork.owner, name: "project", cloneUrl: fork.cloneUrl };
      expect(opened.head).toEqual({ branch: "empty", commit, repository });
      expect(await forge.pullRequestsFrom(head)).toEqual([opened]);
      expect(await forge.pullRequestsFrom(headOf("empty"))).toEqual([]);
      await fork.delete();
      expect((await forge.pullRequest(opened.number)).head).toEqual({ branch: "empty", commit, repository: null });
    });

    test.each(["merge", "squash", "rebase"])("knows a %s, also once the branch is deleted", async (method) => {
      const opened = await open(method);
      await remote.merge(opened.number, method, { deleteBranch: true });
      const merged = { ...opened, state: "merged", mergeCommit: remote.refAt("refs/heads/main") };
      expect(await forge.pullRequest(opened.number)).toEqual(merged);
      expect(await forge.pullRequestsFrom(headOf(method))).toEqual([merged]);
      world.git("fetch", "--quiet", "origin", "main");
      const parents = world.git("log", "-1", "--format=%P", "FETCH_HEAD").split(" ");
      expect(parents).toHaveLength(method === "merge" ? 2 : 1);
    });

    test("finds a pull request that was closed before five others, a page on the Gitea of CI", async () => {
      const oldest = (await remote.pullRequests()).find(({ branch }) => branch === "fix/é#1%20");
      expect(await forge.pullRequestsFrom(headOf(oldest.branch))).toMatchObject([
        { number: oldest.number, state: "closed" },
      ]);
    });

    test("gives comments, reviews and comments on lines, but nothing that is pending", async () => {
      const { number } = await open("talk");
      await remote.comment(number, { as: "stranger", body: "First" });
      const comments = [
        { path: "a", line: 2, body: "New side" },
        { path: "a", line: 1, side: "LEFT", body: "Old side" },
      ];
      await remote.review(number, { verdict: "changes_requested", body: "Not yet", comments });
      await remote.review(number, { as: "owner", verdict: "approved" });
      await remote.dismiss(
        number,
        await remote.review(number, { as: "reader", verdict: "approved", body: "Withdrawn" }),
      );
      await remote.review(number, {
        as: "me",
        verdict: "pending",
        body: "Unsent",
        comments: [{ ...comments[0], body: "Unsent" }],
      });

      const found = await forge.comments(number);
      const { stranger, writer, owner, reader } = remote.users;
      const hunk = expect.stringMatching(/^@@ /);
      const expected = [
        { author: stranger, body: "First" },
        { author: writer, body: "Not yet", verdict: "changes_requested" },
        { author: writer, body: "New side", place: { path: "a", line: 2, hunk } },
        { author: writer, body: "Old side", place: { path: "a", line: null, hunk } },
        { author: owner, body: "", verdict: "approved" },
        { author: reader, body: "Withdrawn", verdict: "commented" },
      ];
      // Gitea's times are in whole seconds, so the order of these is not known.
      const byBody = (a, b) => a.body.localeCompare(b.body);
      expect(found.map(({ id, url, createdAt, ...rest }) => rest).sort(byBody)).toEqual(expected.sort(byBody));
      expect(found[0].body).toBe("First");
      expect(new Set(found.map(({ id }) => id)).size).toBe(found.length);
      for (const { url, createdAt } of found)
        expect([url.startsWith(remote.url), createdAt > 1e12]).toEqual([true, true]);
    });

    test("gives the latest run of each check, over more than a page", async () => {
      const commit = world.git("rev-parse", "talk");
      expect(await forge.checks(commit)).toEqual([]);
      await remote.setCheck(commit, { name: "test", state: "failed" });
      const [first] = await forge.checks(commit);
      const elsewhere = world.git("rev-parse", "refused");
      await remote.setCheck(elsewhere, { name: "test", state: "failed" });
      expect((await forge.checks(elsewhere))[0].id).not.toBe(first.id);
      const url = "https://ci.example.com/1";
      await remote.setCheck(commit, { name: "test", state: "failed", summary: "2 failed", url });
      for (const state of ["pending", "skipped"]) await remote.setCheck(commit, { name: state, state });
      const many = remote.pageSize + 1;
      for (let index = 0; index < many; index++)
        await remote.setCheck(commit, { name: `job ${index}`, state: "passed", isStatus: true });

      const checks = await forge.checks(commit);
      const [again, pending, skipped] = ["test", "pending", "skipped"].map((name) =>
        checks.find((each) => each.name === name),
      );
      expect(checks).toHaveLength(many + 3);
      expect(checks.filter(({ state }) => state === "passed")).toHaveLength(many);
      expect(again).toEqual({ id: expect.any(String), name: "test", state: "failed", summary: "2 failed", url });
      expect(again.id).not.toBe(first.id);
      expect([pending, skipped]).toMatchObject([{ state: "pending", url: null }, { state: "skipped" }]);
      expect(await forge.logOf(again)).toBeUndefined();
      expect(await failureOf(forge.checks("1".repeat(40)))).toMatch(/^not_found: .* has no commit 1{40}/);
    });

    test("knows who can write, though the token's user is no administrator", async () => {
      const answers = {};
      for (const [role, login] of Object.entries({ ...remote.users, nobody: "no-such-user", bot: "helper[bot]" }))
        answers[role] = await forge.canWrite(login);
      const others = { reader: false, stranger: false, nobody: false, bot: false };
      expect(answers).toEqual({ owner: true, me: true, writer: true, ...others });
    });

    test.each([
      ["no commits", "empty", {}, /^refused: The branch 'empty' has no commits that 'main' lacks/],
      ["the base as the head", "main", {}, /^refused: The branch 'main' has no commits/],
      ["a missing base", "refused", { base: "gone/x" }, /^bad_input: .* no branch 'gone\/x' to merge into.*'main'/],
      ["a missing head", "unpushed", {}, /^not_found: .* a branch 'unpushed'. Push it first/],
      ["a long title", "refused", { title: "x".repeat(maxTitleChars + 1) }, /^bad_input: .*title can have at most/],
      ["no title", "refused", { title: " " }, /^bad_input: .*title cannot be empty/],
    ])("refuses to open one with %s", async (_, branch, more, expected) => {
      expect(await failureOf(open(branch, more))).toMatch(expected);
    });

    test("tells a missing pull request, a missing repository and a wrong token apart", async () => {
      for (const request of [() => forge.pullRequest(999), () => forge.comments(999), () => forge.update(999, text)])
        expect(await failureOf(request())).toMatch(/^not_found: \S+ has no pull request 999/);
      const missing = await forgeOf(remote, { remoteUrl: remote.cloneUrl.replace("project", "missing") });
      expect(await failureOf(missing.pullRequest(1))).toMatch(
        /^not_found: .* no repository \S+\/missing, or the token/,
      );
      const wrong = await forgeOf(remote, { env: { FORGE_TOKEN: "0123456789abcdef" } });
      const failure = await failureOf(wrong.pullRequest(1));
      expect(failure).toMatch(/^forge_unavailable: .* the token in FORGE_TOKEN, which is wrong, expired or revoked/);
      expect(failure).not.toContain("0123456789abcdef");
    });

    test("a protected branch refuses a push", async () => {
      await remote.protect("other-base");
      expect(() => world.git("push", "origin", "refused:other-base")).toThrow(/protected branch/i);
    });

    test("reads and writes a repository under its former name", async () => {
      await remote.rename("new-name");
      const moved = await forgeOf(remote);
      const opened = await moved.open(headOf("renamed"), text);
      expect(opened.head.repository.name).toBe("new-name");
      expect(await moved.update(opened.number, { title: "Moved" })).toMatchObject({ title: "Moved" });
      expect(await moved.pullRequestsFrom(headOf("renamed"))).toMatchObject([{ number: opened.number }]);
    });

    test.each([
      [{ hasPullRequests: false }, /^refused: .* has pull requests turned off/],
      [{ hasPullRequests: true, isArchived: true }, /^refused: .* is archived/],
    ])("says when the repository takes no pull requests: %o", async (settings, expected) => {
      await remote.configure(settings);
      expect(await failureOf((await forgeOf(remote)).open(headOf("refused"), text))).toMatch(expected);
    });
  });
});
