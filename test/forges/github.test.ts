import { expect, test } from "vitest";
import { logTailBytes } from "../../src/forges/log.ts";
import { answerFor } from "../support/forge/github/openapi.ts";
import { testForge } from "../support/forge/index.ts";
import { failureOf, forgeOf, githubWithBranch, text } from "./support.ts";

test("300 comments take few requests, which cost nothing while they are unchanged", async () => {
  await using remote = await githubWithBranch();
  await (await forgeOf(remote)).open(remote.head, text);
  const bodies = Array.from({ length: 300 }, (_, index) => `Comment ${index}`);
  for (const [index, body] of bodies.entries()) await remote.comment(1, { body, path: index % 3 === 0 && "a" });
  async function poll() {
    const start = remote.requests.length;
    const comments = await (await forgeOf(remote)).comments(1);
    const statuses = remote.requests.slice(start).map(({ status }) => status);
    return { bodies: comments.map(({ body }) => body).filter(Boolean), statuses };
  }
  expect(await poll()).toEqual({ bodies, statuses: Array(7).fill(200) });
  expect(await poll()).toEqual({ bodies, statuses: Array(7).fill(304) });
  // The pages before it are full, and have not changed.
  await remote.comment(1, { body: "One more" });
  expect((await poll()).bodies).toEqual([...bodies, "One more"]);
});

test("an outdated comment has no line", async () => {
  await using remote = await githubWithBranch();
  const forge = await forgeOf(remote);
  await forge.open(remote.head, text);
  await remote.comment(1, { body: "Old", path: "a", line: null });
  expect((await forge.comments(1)).at(-1)).toMatchObject({ body: "Old", place: { path: "a", line: null } });
});

test("a job's log is its end, plain, with its annotations; and one that has expired leaves those", async () => {
  await using remote = await githubWithBranch();
  const lines = Array.from({ length: 20_000 }, (_, index) => `line ${index} é`);
  const log = lines.map((line) => `2024-01-01T00:00:00.1234567Z \u001b[31m${line}\u001b[0m\r\n`).join("");
  const annotations = [{ path: "a", start_line: 3, annotation_level: "failure", message: "Expected 1" }];
  await remote.setCheck(remote.tip, { name: "test", log, annotations });
  await remote.setCheck(remote.tip, { name: "expired", annotations });
  const forge = await forgeOf(remote);
  const [expired, kept] = await Promise.all((await forge.checks(remote.tip)).map((check) => forge.logOf(check)));
  expect(expired).toBe("a:3: failure: Expected 1");
  const [tail, notes] = kept.split("\n\n");
  expect(notes).toBe(expired);
  expect(tail.split("\n")).toEqual(lines.slice(-tail.split("\n").length));
  expect(tail.length).toBeGreaterThan(1000);
  expect(tail.length).toBeLessThan(logTailBytes);
});

test("a job that passes does not hide another workflow's job of the same name", async () => {
  await using remote = await githubWithBranch();
  await remote.setCheck(remote.tip, { name: "build", workflow: 1, state: "failed" });
  await remote.setCheck(remote.tip, { name: "build", workflow: 2, state: "pending" });
  await remote.setCheck(remote.tip, { name: "build", workflow: 2, state: "passed" });
  const checks = await (await forgeOf(remote)).checks(remote.tip);
  expect(checks.map(({ state }) => state)).toEqual(["failed", "passed"]);
});

test("an answer about who can write is kept, and a failure is not", async () => {
  await using remote = await testForge("github");
  const forge = await forgeOf(remote);
  remote.inject({ status: 500, body: {} }, { times: 3 });
  expect(await failureOf(forge.canWrite("writer"))).toMatch(/^forge_failed/);
  expect(await Promise.all(["writer", "Writer", "writer"].map((user) => forge.canWrite(user)))).not.toContain(false);
  expect(remote.requests).toHaveLength(4);
});

test("someone who cannot push learns only that the owner can", async () => {
  await using remote = await testForge("github");
  remote.permissions.me = "read";
  const forge = await forgeOf(remote);
  expect([await forge.canWrite("owner"), await forge.canWrite("writer")]).toEqual([true, false]);
});

test("a repository that has a new owner still has its pull request", async () => {
  await using remote = await githubWithBranch();
  await (await forgeOf(remote)).open(remote.head, text);
  remote.transfer("acme");
  const again = await (await forgeOf(remote)).open(remote.head, text);
  expect(again).toMatchObject({ number: 1, head: { repository: { owner: "acme" } } });
});

test("a draft is refused where the plan has none", async () => {
  await using remote = await githubWithBranch();
  await remote.configure({ hasDrafts: false });
  const opening = (await forgeOf(remote)).open(remote.head, { ...text, isDraft: true });
  expect(await failureOf(opening)).toMatch(/^refused: owner\/project cannot have draft pull requests/);
});

test("the stand-in notes what GitHub's description does not allow", async () => {
  await using remote = await testForge("github");
  const headers = { accept: "application/json", "x-github-api-version": "2022-11-28" };
  const pulls = `${remote.url}/api/v3/repos/owner/project/pulls`;
  for (const rest of ["?limit=1", "?state=merged", "/one", "/1/verdicts"]) await fetch(pulls + rest, { headers });
  for (const body of [{ head: "a" }, { head: "a", base: "b", isDraft: true }])
    await fetch(pulls, { method: "POST", headers, body: JSON.stringify(body) });
  expect(remote.violations.splice(0)).toHaveLength(6);
  expect(() => answerFor("pulls/get", 200, { state: "merged" })).toThrow(/allowed values/);
  expect(() => answerFor("pulls/get", 200, { is_draft: true })).toThrow(/has no field/);
});
