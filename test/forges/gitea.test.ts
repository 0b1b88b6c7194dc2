import { describe, expect, test } from "vitest";
import { hasForge, testForge } from "../support/forge/index.ts";
import { until } from "../support/world.ts";
import { failureOf, forgeOf, text } from "./support.ts";

describe.skipIf(!hasForge("gitea"))("Gitea", () => {
  test("tells an organisation's writers from its readers, as far as it lets the user see", async () => {
    await using remote = await testForge("gitea");
    const { api, users } = remote;
    const org = `${users.owner}-org`;
    await api("POST", "/orgs", { username: org }, "owner");
    await api("POST", `/orgs/${org}/repos`, { name: "project" });
    async function addTeam(name, code, ...members) {
      const units_map = { "repo.code": code, "repo.issues": "write", "repo.pulls": "read" };
      const { id } = await api("POST", `/orgs/${org}/teams`, { name, permission: "read", units_map });
      await api("PUT", `/teams/${id}/repos/${org}/project`);
      for (const member of members) await api("PUT", `/teams/${id}/members/${users[member]}`);
    }
    async function writersSeenWith(token) {
      const forge = await forgeOf(remote, { remoteUrl: `${remote.url}/${org}/project`, env: { FORGE_TOKEN: token } });
      const roles = [];
      for (const [role, login] of Object.entries(users)) if (await forge.canWrite(login)) roles.push(role);
      return roles;
    }
    const mine = remote.env.FORGE_TOKEN;
    await addTeam("developers", "write", "me", "writer");
    expect(await writersSeenWith(mine)).toEqual(["owner", "me", "writer"]);

    // A reader in a team can be assigned, as a writer can. The stranger becomes a writer outside the organisation.
    await addTeam("support", "read", "reader");
    await api("PUT", `/repos/${org}/project/collaborators/${users.stranger}`, { permission: "write" });
    const owners = await remote.newToken("owner", ["read:repository", "read:organization"]);
    expect(await writersSeenWith(owners)).toEqual(["owner", "me", "writer", "stranger"]);
    expect(await writersSeenWith(mine)).toEqual(["me", "writer", "stranger"]);
    expect(await writersSeenWith(await remote.newToken("me", ["read:repository"]))).toEqual([]);
  });

  test("gives all pages of reviews, a job's log, and the scope that a token lacks", async () => {
    await using remote = await testForge("gitea");
    const { api } = remote;
    const repo = `/repos/${remote.owner}/project`;
    const { token } = await api("POST", `${repo}/actions/runners/registration-token`);
    await remote.commit("main", { a: "0\n" });
    const workflow = "on: push\njobs:\n  test:\n    runs-on: any\n    steps:\n      - run: exit 1\n";
    const tip = await remote.commit("work", { a: "1\n", ".gitea/workflows/ci.yml": workflow });
    const forge = await forgeOf(remote);
    await forge.open({ owner: remote.owner, branch: "work" }, text);

    // Gitea leaves someone else's pending review out of its page, so a short page need not be the last.
    await remote.review(1, { as: "reader", verdict: "pending", body: "Unsent" });
    const bodies = Array.from({ length: remote.pageSize + 2 }, (_, index) => `Review ${index}`);
    for (const body of bodies) await remote.review(1, { body });
    expect((await forge.comments(1)).map(({ body }) => body)).toEqual(bodies);

    const narrow = await forgeOf(remote, { env: { FORGE_TOKEN: await remote.newToken("me", ["read:repository"]) } });
    expect(await failureOf(narrow.comments(1))).toMatch(/^forge_unavailable: .*required=\[read:issue\]/);

    await failJob(remote.url, token, ["Running", "Expected 1"]);
    const failed = await until(async () => (await forge.checks(tip)).find(({ state }) => state === "failed"));
    expect(failed.url).toBe(`${remote.url}/${remote.owner}/project/actions/runs/1/jobs/0`);
    const owners = await forgeOf(remote, { env: { FORGE_TOKEN: await remote.newToken("owner", ["read:repository"]) } });
    expect(await owners.logOf(failed)).toBe("Running\nExpected 1");
    expect(await forge.logOf(failed)).toBeUndefined();
  });
});

/** Acts as a runner of Gitea Actions: it takes the next job, and fails it with these lines for a log. */
async function failJob(url, token, lines) {
  const headers = { "content-type": "application/json" };
  async function call(method, body) {
    const init = { method: "POST", headers, body: JSON.stringify(body) };
    const response = await fetch(`${url}/api/actions/runner.v1.RunnerService/${method}`, init);
    expect(response.status, await response.clone().text()).toBe(200);
    return response.json();
  }
  const { runner } = await call("Register", { name: "runner", token, labels: ["any"] });
  Object.assign(headers, { "x-runner-uuid": runner.uuid, "x-runner-token": runner.token });
  const { id } = await until(async () => (await call("FetchTask", {})).task, "a job");
  const time = new Date().toISOString();
  await call("UpdateLog", { taskId: id, rows: lines.map((content) => ({ time, content })), noMore: true });
  await call("UpdateTask", { state: { id, result: "RESULT_FAILURE", stoppedAt: time } });
}
