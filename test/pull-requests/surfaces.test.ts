import { once } from "node:events";
import { createServer } from "node:net";
import { expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { runOnRemote } from "../../src/sessions/remotes/connect.ts";
import { openRemote } from "../../src/sessions/remotes/remote.ts";
import { expectShape } from "../http/support.ts";
import { say } from "../support/provider/index.ts";
import { serveInProcess } from "../support/server.ts";
import { bash } from "../support/world.ts";
import { benchWithForge, benchWithRemote } from "./bench.ts";

test("pr --edit opens it with the model's draft as it was saved, and a rate limit says until when", async () => {
  await using bench = await benchWithForge("github");
  await bench.edited("s", "echo 1 > a");
  bench.provider.respond("Count to one\n\n## Why\nZero was too low.");
  const edit = (script) => bench.offshoot("pr", "s", "--edit", { env: { GIT_EDITOR: script, TMPDIR: bench.root } });
  expect((await edit(": >")).stderr).toContain("The message is empty");
  expect(await bench.forge.refAt("refs/heads/session/s")).toBeUndefined();

  expect((await edit(`f() { sed s/one/1/ "$1" >"$1.new"; mv "$1.new" "$1"; }; f`)).code).toBe(0);
  expect(JSON.stringify(bench.provider.requests.at(-1).body)).toContain("Write the pull request for this diff");
  expect(await bench.forge.pullRequests()).toMatchObject([{ title: "Count to 1", body: "## Why\nZero was too low." }]);

  bench.forge.rateLimit({ seconds: 1800 });
  const limited = await bench.offshoot("pr", "s", "--status");
  expect(limited).toMatchObject({ code: 1, stderr: expect.stringMatching(/rate limit.*\d\d:\d\d/is) });
});

test("the library pushes, opens, asks and sends feedback", async () => {
  await using bench = await benchWithForge("github");
  await bench.edited("s", "echo 1 > a");
  await using offshoot = await open({ env: bench.env, cwd: bench.repo });
  const session = await offshoot.getSession("s");
  const { commit } = await session.push({ branch: "one" });
  expect(await bench.forge.refAt("refs/heads/one")).toBe(commit);
  expect(await session.openPullRequest({ title: "One" })).toMatchObject({ number: 1, state: "open", branch: "one" });
  expect(await session.sendFeedback()).toBeNull();

  await bench.forge.review(1, { verdict: "approved", body: "Say why." });
  expect(await session.pullRequestStatus()).toMatchObject({ title: "One", reviews: [{ verdict: "approved" }] });
  bench.provider.reply(say("Because."));
  expect(await session.sendFeedback()).toMatchObject({ status: "completed", text: "Because." });
});

test("an entrant's pull request that is merged is its race's one merge", async () => {
  await using bench = await benchWithForge("github");
  await using offshoot = await open({ env: bench.env, cwd: bench.repo });
  bench.provider.respond(({ results }) => (results.length > 0 ? say("Done.") : bash("echo 1 > a")));
  await offshoot.race("Count", { repo: bench.repo, name: "r", count: 2, check: "true" });
  const [first, second] = await Promise.all(["r-1", "r-2"].map((name) => offshoot.getSession(name)));
  await second.openPullRequest({ title: "One" });
  await bench.forge.merge(1, "squash");
  await second.pullRequestStatus();
  expect(await offshoot.listRaces()).toMatchObject([{ merged: { sessionId: second.id, into: "main", files: ["a"] } }]);
  await expect(first.merge()).rejects.toThrow("r-2, has been merged already");
});

test("the HTTP API does the same, and starts a session from a pull request", async () => {
  await using bench = await benchWithForge("github");
  await bench.edited("s", "echo 1 > a");
  await using server = await serveInProcess(bench);
  const { sessions } = server.client;
  await expect(sessions.pullRequestStatus("s")).rejects.toMatchObject({ status: 404 });
  await expect(sessions.push("s", { branch: "a:b" })).rejects.toMatchObject({ status: 400 });
  expectShape("POST /v1/sessions/{id}/push", await sessions.push("s"));
  expectShape("POST /v1/sessions/{id}/pull-request", await sessions.openPullRequest("s", { draft: true }));
  await bench.forge.comment(1, { body: "Make it two." });
  const status = await sessions.pullRequestStatus("s");
  expectShape("GET /v1/sessions/{id}/pull-request", status);
  expect(status.data).toMatchObject([{ number: 1, draft: true, comments: 1 }]);

  const { id, pull_request } = await sessions.create({ workspace: bench.repo, pr: 1 });
  expect(pull_request).toMatchObject({ number: 1, branch: "session/s" });
  bench.provider.reply(bash("echo 2 > a"), say("Done."));
  expect(await sessions.sendFeedback(id)).toMatchObject({ item_id: expect.any(String) });
  await server.settled(id);
  expect(JSON.stringify(bench.provider.requests.at(-1).body)).toContain("Make it two.");
  expect(await sessions.sendFeedback(id)).toMatchObject({ item_id: null });
  const { commit } = await sessions.push(id);
  expect(await bench.forge.refAt("refs/heads/session/s")).toBe(commit);
});

test("a remote that never answers is given up on", async () => {
  await using bench = await benchWithRemote();
  // Or git would give up by itself after a minute.
  bench.env.GIT_HTTP_LOW_SPEED_TIME = "0";
  const silent = createServer((socket) => socket.resume()).listen(0, "127.0.0.1");
  await once(silent, "listening");
  bench.git("remote", "set-url", "origin", `http://127.0.0.1:${silent.address().port}/repo.git`);
  const listing = bench.open(async (runtime) => {
    const remote = await openRemote({ runtime, userFolder: bench.repo }, "origin");
    return runOnRemote(remote, ["ls-remote", "origin"], { timeoutMs: 200 });
  });
  await expect(listing).rejects.toThrow("git ls-remote on origin had no answer within 0.2 s.");
  // This waits for the connection to end, so no git is left behind.
  await once(silent.close(), "close");
});
