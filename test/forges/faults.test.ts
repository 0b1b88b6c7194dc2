// What both back ends do when a forge or the way to it misbehaves. Only the stand-in can be made to.
import { once } from "node:events";
import { createServer } from "node:http";
import { connect } from "node:net";
import { describe, expect, onTestFinished, test } from "vitest";
import { listen } from "../support/forge/github/server.ts";
import { testForge } from "../support/forge/index.ts";
import { until } from "../support/world.ts";
import { failureOf, forgeOf, githubWithBranch, text } from "./support.ts";

const statusesOf = ({ requests }) => requests.map(({ status }) => status);
const refusal = (status, message, headers = {}) => ({ status, headers, body: { message } });
const page = (status) => ({ status, body: "<html><title>Sign in\u001b[2J</title><p>Welcome</html>" });

test.each([
  [
    "an expired token",
    refusal(401, "Bad credentials"),
    /^forge_unavailable: .*expired.* Set FORGE_TOKEN to a token with/,
  ],
  [
    "single sign-on",
    refusal(403, "Resource protected by organization SAML enforcement.", {
      "x-github-sso": "required; url=https://sso.example.com/?request=1",
    }),
    /^forge_unavailable: .*SAML.* single sign-on, at https:\/\/sso.example.com\/\?request=1/,
  ],
  [
    "a missing permission",
    refusal(403, "Resource not accessible by personal access token", {
      "x-accepted-github-permissions": "pull_requests=write",
    }),
    /^forge_unavailable: .* Give the token this permission for the repository: pull_requests=write/,
  ],
  ["a proxy's page", page(200), /^forge_failed: .* sent a web page, 'Sign in' \(status 200\)\. .*proxy/],
  ["a proxy's refusal", page(403), /^forge_failed: .* sent a web page/],
  ["a proxy's 404", page(404), /^forge_failed: .* sent a web page/],
  ["a proxy's size limit", page(413), /^bad_input: The text is too long/],
  ["another service", { status: 200, body: { hello: 1 } }, /^forge_failed: .* not a forge's answer/],
  ["half of an answer", { status: 200, body: '{"name": "pro' }, /^forge_failed: .* not a forge's answer/],
  ["no answer", "hang", /^forge_failed: .* did not answer within 0.3 s/],
  ["an answer that stops", "hang in body", /^forge_failed: .* did not answer within 0.3 s/],
])("%s is named, and not tried again", async (_, fault, expected) => {
  await using remote = await testForge("github");
  remote.inject(fault);
  const forge = await forgeOf(remote, { timing: typeof fault === "string" ? { timeoutMs: 300 } : {} });
  expect(await failureOf(forge.defaultBranch())).toMatch(expected);
  expect(remote.requests.length).toBeLessThanOrEqual(1);
});

test("a read is tried three times", async () => {
  await using remote = await testForge("github");
  remote.inject("reset");
  remote.inject(page(502));
  expect(await (await forgeOf(remote)).defaultBranch()).toBe("main");
  remote.inject(refusal(503, "Down for maintenance"), { times: 9 });
  expect(await failureOf((await forgeOf(remote)).defaultBranch())).toMatch(/^forge_failed: .*Down for maintenance/);
  expect(statusesOf(remote)).toEqual([undefined, 502, 200, 503, 503, 503]);
});

test.each(["hang", "hang in body", refusal(429, "Slow down", { "retry-after": "9" })])(
  "a signal ends the wait after %o",
  async (fault) => {
    await using remote = await testForge("github");
    remote.inject(fault);
    const [stop, reason] = [new AbortController(), new Error("Stopped")];
    const asked = (await forgeOf(remote, { signal: stop.signal })).defaultBranch();
    await until(() => remote.requests.length > 0);
    stop.abort(reason);
    await expect(asked).rejects.toBe(reason);
    expect(remote.requests).toHaveLength(1);
  },
);

describe("opening a pull request", () => {
  const postsOf = ({ requests }) => requests.filter(({ method }) => method === "POST");

  test("finds the one whose answer was lost", async () => {
    await using remote = await githubWithBranch();
    remote.inject("lose answer", { on: /^POST/ });
    expect(await (await forgeOf(remote)).open(remote.head, text)).toMatchObject({ number: 1, state: "open" });
    expect(postsOf(remote)).toHaveLength(1);
  });

  test("is not repeated after a failure, and works when it is asked for again", async () => {
    await using remote = await githubWithBranch();
    remote.inject(refusal(502, "Server Error"), { on: /^POST/ });
    const forge = await forgeOf(remote);
    expect(await failureOf(forge.open(remote.head, text))).toMatch(/^forge_failed: .* If it was opened after all/);
    expect(postsOf(remote)).toHaveLength(1);
    const both = await Promise.all([forge.open(remote.head, text), forge.open(remote.head, text)]);
    expect(both.map(({ number }) => number)).toEqual([1, 1]);
  });
});

describe("a rate limit", () => {
  test.each([false, true])("that is long stops every request of the process (secondary: %s)", async (secondary) => {
    await using remote = await testForge("github");
    remote.rateLimit({ seconds: 570, secondary });
    for (const ask of [(forge) => forge.defaultBranch(), (forge) => forge.canWrite("writer")]) {
      const failure = await failureOf(ask(await forgeOf(remote)));
      expect(failure).toMatch(/^rate_limited: .* until \d\d:\d\d:\d\d UTC\. Try again in 10 minutes\.$/);
    }
    expect(statusesOf(remote)).toEqual([403]);
    const other = await forgeOf(remote, { env: { FORGE_TOKEN: "another" } });
    expect(await failureOf(other.defaultBranch())).toMatch(/^forge_unavailable/);
  });

  test("that is short is waited for", async () => {
    await using remote = await testForge("github");
    remote.rateLimit({ seconds: 1, secondary: true });
    expect(await (await forgeOf(remote)).defaultBranch()).toBe("main");
    expect(statusesOf(remote).slice(-1)).toEqual([200]);
    expect(remote.requests.length).toBeLessThanOrEqual(2);
  });

  test("that names no time lasts a minute", async () => {
    await using remote = await testForge("github");
    remote.inject(refusal(403, "You have exceeded a secondary rate limit."));
    expect(await failureOf((await forgeOf(remote)).defaultBranch())).toMatch(/^rate_limited: .* in (60|5\d) s/);
  });

  test("is kept to from its last allowed request, by the forge's clock", async () => {
    await using remote = await testForge("github");
    const date = new Date("2001-01-01T00:00:00Z");
    const reset = date.getTime() / 1000 + 300;
    remote.inject({ headers: { date: date.toUTCString(), "x-ratelimit-remaining": 0, "x-ratelimit-reset": reset } });
    const forge = await forgeOf(remote);
    expect(await forge.defaultBranch()).toBe("main");
    expect(await failureOf(forge.pullRequest(1))).toMatch(/^rate_limited: .* in 5 minutes/);
    expect(statusesOf(remote)).toEqual([200]);
  });
});

describe("the token", () => {
  test("follows no redirect and no link out of the API", async () => {
    await using remote = await githubWithBranch();
    const reached = [];
    using other = await listen((request, response) => response.end(String(reached.push(request.url))));
    const forge = await forgeOf(remote);
    for (const location of [`${other.url}/api/v3/repos/owner/project`, "/login"]) {
      remote.inject({ status: 301, headers: { location } });
      expect(await failureOf(forge.defaultBranch())).toMatch(
        /^forge_failed: .* redirects to http:\S+, outside its API/,
      );
    }
    await forge.open(remote.head, text);
    remote.inject({ headers: { link: `<${other.url}/next>; rel="next"` } }, { on: /pulls\?state=open/ });
    expect(await forge.pullRequestsFrom(remote.head)).toHaveLength(1);
    expect(reached).toEqual([]);
  });

  test("does not follow redirects for ever", async () => {
    await using remote = await testForge("github");
    remote.inject({ status: 307, headers: { location: "/api/v3/repos/owner/project" } }, { times: 99 });
    expect(await failureOf((await forgeOf(remote)).defaultBranch())).toMatch(/without end/);
    expect(remote.requests).toHaveLength(6);
  });

  test("is not shown when the forge repeats it", async () => {
    await using remote = await testForge("github");
    remote.inject(refusal(403, `No user has the token ${remote.env.FORGE_TOKEN}`));
    expect(await failureOf((await forgeOf(remote)).defaultBranch())).toContain("No user has the token [token].");
  });

  test("gets nothing from another token's cache", async () => {
    await using remote = await testForge("github");
    await (await forgeOf(remote)).defaultBranch();
    await failureOf((await forgeOf(remote, { env: { FORGE_TOKEN: "another" } })).defaultBranch());
    expect(remote.requests[1].headers).not.toHaveProperty("if-none-match");
  });
});

test("a forge is reached through the user's proxy", async () => {
  await using remote = await testForge("github");
  const tunnels = [];
  const proxy = createServer().on("connect", (request, socket) => {
    tunnels.push({ to: request.url, socket });
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    const onward = connect(Number(new URL(remote.url).port), "127.0.0.1");
    for (const each of [socket, onward]) each.on("error", () => {});
    socket.pipe(onward).pipe(socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    for (const { socket } of tunnels) socket.destroy();
    proxy.close();
  });
  const url = "http://forge.invalid";
  const through = (http_proxy) =>
    forgeOf(
      { cloneUrl: `${url}/owner/project`, config: { ...remote.config, url } },
      { env: { ...remote.env, http_proxy } },
    );
  expect(await (await through(`127.0.0.1:${proxy.address().port}`)).defaultBranch()).toBe("main");
  expect(tunnels.map(({ to }) => to)).toEqual(["forge.invalid:80"]);
  expect(await failureOf((await through("socks5://proxy")).defaultBranch())).toMatch(/^forge_unavailable: http_proxy/);
});
