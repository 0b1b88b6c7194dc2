import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { openRuntime } from "../../src/app/open-runtime.ts";
import { signInToMcp, signOutOfMcp } from "../../src/sessions/mcp/logins.ts";
import { agent, createBench, lastResult } from "../library/files-bench.ts";
import { call } from "../support/provider/index.ts";
import { startAuthorizationServer, startRemoteServer } from "../support/remote-mcp.ts";
import { bash, until } from "../support/world.ts";

const whoami = call("m__whoami");
const redirectOf = async (link) => (await fetch(link, { redirect: "manual" })).headers.get("location");

async function createSignInBench(options) {
  const authority = await startAuthorizationServer();
  const server = await startRemoteServer(authority);
  const mcp = { m: { url: server.url, headers: { "x-team": "blue" } } };
  const bench = await createBench([agent("coder", { mcp })], options);
  const runtime = await openRuntime({ env: bench.env, cwd: bench.repo });
  return {
    ...bench,
    ...{ authority, server, runtime },
    signIn: (onLink = (link) => fetch(link), more = {}) => signInToMcp(runtime, server.url, { onLink, ...more }),
    logins: () => readdirSync(join(bench.home, "mcp-logins")).map((name) => join(bench.home, "mcp-logins", name)),
    refreshes: () => authority.requests.filter(({ grant_type }) => grant_type === "refresh_token"),
    async [Symbol.asyncDispose]() {
      await runtime[Symbol.asyncDispose]();
      await bench[Symbol.asyncDispose]();
      for (const each of [server, authority]) each[Symbol.dispose]();
    },
  };
}

test("a run says how to sign in; the command prints a link; the token is then sent, and stored nowhere else", async () => {
  await using bench = await createSignInBench({ env: { OFFSHOOT_CONFINE: "off" } });
  const { authority, server } = bench;
  const session = await bench.create();
  expect((await bench.run(session, "Go")).status).toBe("completed");
  expect(bench.notices).toEqual([expect.stringContaining(`Sign in with: offshoot mcp login '${server.url}'`)]);
  expect(authority.requests).toEqual([]);

  bench.agentFile("filed", { mcp: { tracker: { url: server.url } } });
  const command = bench.start("mcp", "login", "tracker");
  const link = await until(() => /http:\S+authorization\S+/.exec(command.stderr)?.[0]);
  expect(Object.fromEntries(new URL(link).searchParams)).toMatchObject({ resource: server.url, scope: "tools" });
  const answer = await redirectOf(link);
  expect((await fetch(answer.replace("state=", "state=x"))).status).toBe(400);
  expect((await fetch(answer)).status).toBe(200);
  const ended = await command.done;
  expect(ended).toMatchObject({ code: 0, stdout: expect.stringContaining("Signed in") });
  expect(statSync(bench.logins()[0]).mode & 0o777).toBe(0o600);

  await bench.run(session, "Again", whoami, bash(`cat ${bench.logins()[0]}`));
  expect(server.calls).toEqual([`Bearer ${authority.issued[0]}`]);
  for (const { text } of bench.provider.requests.at(-1).results) expect(text).toContain("[secret:MCP_TOKEN:");
  const files = readdirSync(bench.home, { recursive: true }).map((path) => join(bench.home, path));
  const others = files.filter((file) => statSync(file).isFile() && !bench.logins().includes(file));
  const seen = JSON.stringify([ended, bench.provider.requests, others.map((file) => readFileSync(file, "latin1"))]);
  for (const token of authority.issued) expect(seen.includes(token)).toBe(false);

  expect(await bench.json("mcp", "logout", "tracker")).toMatchObject({ wasSignedIn: true, isRevoked: true });
  expect([bench.logins(), authority.accessTokens.size]).toEqual([[], 0]);
});

test("a token is renewed in mid-run, kept while the authority is down, and dropped once it is refused", async () => {
  await using bench = await createSignInBench();
  const { authority, server } = bench;
  // The browser is on another machine, so the person pastes where it ended.
  await bench.signIn(async (link, paste) => paste(await redirectOf(link)));
  const after = (change) => () => {
    authority.accessTokens.clear();
    change();
    return whoami;
  };
  const setDown = (isDown) => after(() => Object.assign(authority, { isDown }));
  bench.script({ coder: [setDown(true), setDown(false), after(authority.endAll), "Done."] });
  expect((await (await bench.compose({})).prompt("Go")).status).toBe("completed");
  expect(bench.provider.requests.at(-1).results.map(({ text }) => text)).toEqual([
    expect.stringMatching(/could not be renewed.*This call was not made/s),
    expect.stringMatching(/^You are Bearer \[secret:/),
    expect.stringMatching(/HTTP 401.*This call was not made. Only the user can sign in/s),
  ]);
  expect(server.calls).toEqual([`Bearer ${authority.issued[2]}`]);
  expect([bench.notices, bench.logins()]).toEqual([[expect.stringContaining("offshoot mcp login")], []]);
  expect(authority.requests.filter(({ headers }) => headers["x-team"])).toEqual([]);
});

test("two processes that find the token expired use its refresh token once", async () => {
  await using bench = await createSignInBench();
  const { authority, server } = bench;
  await bench.signIn();
  authority.accessTokens.clear();
  server.unauthorized.length = 0;
  authority.beforeIssue = () => until(() => server.unauthorized.length >= 2);
  bench.agentFile("filed", { mcp: { m: { url: server.url } } });
  bench.provider.respond((request) => (lastResult(request) ? "Done." : whoami));
  const session = await bench.compose({});
  await Promise.all([bench.json("run", "go", "--agent", "filed"), session.prompt("Go")]);
  expect(bench.refreshes()).toHaveLength(1);
  expect(server.calls).toEqual(Array(2).fill(`Bearer ${authority.issued[2]}`));
});

test("a token that is due is renewed before it is sent, and goes to no other address", async () => {
  await using bench = await createSignInBench();
  const { authority, server } = bench;
  authority.expiresIn = 0;
  await bench.signIn();
  await sleep(2);
  authority.expiresIn = 3600;
  authority.accessTokens.clear();
  bench.agentFile("filed", { mcp: { m: { url: server.url }, other: { url: `${server.url}/other` } } });
  await bench.run(await bench.compose({ agent: "filed" }), "Go", whoami);
  expect([bench.refreshes().length, server.calls.length, server.unauthorized.filter(Boolean)]).toEqual([1, 1, []]);
});

test("a call that needs another scope says how to get it, and that sign-in keeps the earlier scope", async () => {
  await using bench = await createSignInBench();
  const { authority, server } = bench;
  await bench.signIn();
  server.callScope = "admin";
  const session = await bench.create();
  await bench.run(session, "Go", whoami);
  expect(lastResult(bench.provider.requests.at(-1)).text).toMatch(/wants the scope 'admin'.*This call was not made/s);
  expect(bench.notices).toEqual([expect.stringMatching(/offshoot mcp login \S+ --scope '?admin/)]);

  await bench.signIn(undefined, { scope: "admin" });
  const asked = authority.requests.filter(({ pathname }) => pathname === "/authorization");
  expect(asked.map(({ scope }) => scope)).toEqual(["tools", "tools admin"]);
  await bench.run(session, "Again", whoami);
  expect(server.calls).toEqual([`Bearer ${authority.issued[2]}`]);
});

test("a client that the user registered signs in and renews with its secret, which no command or export gets", async () => {
  const secret = "client-secret-0123456789";
  await using bench = await createSignInBench({ env: { OFFSHOOT_MCP_CLIENT_SECRET: secret } });
  const { authority, server } = bench;
  const browse = (link) => {
    authority.clients.set("mine", { client_secret: secret, redirect_uris: [link.searchParams.get("redirect_uri")] });
    return fetch(link);
  };
  await bench.signIn(browse, { clientId: "mine" });
  authority.accessTokens.clear();
  const session = await bench.create();
  const [login] = bench.logins();
  await bench.run(session, "Go", whoami, bash(`env; cat ${login}`), call("read", { path: login }));
  expect(server.calls).toEqual([`Bearer ${authority.issued[2]}`]);
  expect(authority.requests.map(({ pathname }) => pathname)).not.toContain("/registration");

  const file = join(bench.root, "s.offshoot");
  await session.export(file, { keepSecrets: true });
  const seen = JSON.stringify(bench.provider.requests) + gunzipSync(readFileSync(file));
  expect(seen).toContain("You are Bearer");
  expect([secret, ...authority.issued].filter((each) => seen.includes(each))).toEqual([]);
});

test("a sign-in that is refused, or answered in another issuer's name, leaves the earlier one", async () => {
  await using bench = await createSignInBench();
  await bench.signIn();
  const before = readFileSync(bench.logins()[0], "utf8");
  const mixedUp = async (link, paste) => paste((await redirectOf(link)).replace("iss=http", "iss=https"));
  await expect(bench.signIn(mixedUp)).rejects.toThrow(/issuer/i);
  bench.authority.denies = true;
  await expect(bench.signIn()).rejects.toThrow("refused: access_denied");
  expect(readFileSync(bench.logins()[0], "utf8")).toBe(before);

  await expect(signInToMcp(bench.runtime, "http://example.invalid/mcp", {})).rejects.toThrow("unencrypted");
  await expect(signOutOfMcp(bench.runtime, "nobody")).rejects.toMatchObject({ code: "not_found" });
});
