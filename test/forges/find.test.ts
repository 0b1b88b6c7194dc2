// Nothing here sends a request.
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseConfig, parseRepositoryConfig } from "../../src/agents/formats.ts";
import { findForge, forgeAt, repositoryOf } from "../../src/forges/find.ts";
import { apiUrlOf } from "../../src/forges/github/github.ts";
import { hostsIn } from "../../src/forges/hosts.ts";
import { tokenFor } from "../../src/forges/token.ts";
import { failureOf } from "./support.ts";

const github = "https://github.com";
const config = {
  forges: [
    { url: "https://Code.example.com/git/", kind: "forgejo", token_env: "CODE_TOKEN", ssh_host: "ssh.example.com" },
    { url: "https://code.example.com:8443", kind: "github" },
    { url: "http://[::1]:3000", kind: "gitea", token_env: "CODE_TOKEN" },
  ],
};

describe("a remote's URL", () => {
  test.each([
    ["https://github.com/Acme/my.app", "github", github],
    ["https://github.com/Acme/my.app.git/", "github", github],
    ["https://me:secret@WWW.GitHub.com:443/Acme/my.app.git\n", "github", github],
    ["http://github.com/Acme/my.app", "github", github],
    ["git@github.com:Acme/my.app.git", "github", github],
    ["github.com:/Acme/my.app", "github", github],
    ["ssh://git@ssh.github.com:443/Acme/my.app.git", "github", github],
    ["git+ssh://git@GitHub.com/Acme/my.app", "github", github],
    ["https://code.example.com/git/Acme/my.app.git", "gitea", "https://code.example.com/git"],
    ["ssh://git@code.example.com:2222/Acme/my.app.git", "gitea", "https://code.example.com/git"],
    ["git@ssh.example.com:Acme/my.app.git", "gitea", "https://code.example.com/git"],
    ["https://code.example.com:8443/Acme/my.app", "github", "https://code.example.com:8443"],
    ["git@[::1]:Acme/my.app.git", "gitea", "http://[::1]:3000"],
  ])("%s is on %s", (remoteUrl, kind, url) => {
    expect(repositoryOf(remoteUrl, config)).toEqual({ kind, repository: { url, owner: "Acme", name: "my.app" } });
  });

  test.each([
    "https://github.com.example.com/acme/app",
    "https://github.com@example.com/acme/app",
    "https://github.com:8443/acme/app",
    "https://github.com/acme",
    "https://github.com/acme/app/pulls",
    "git@github.com:acme/...git",
    "https://code.example.com/acme/app",
    "https://code.example.com/gitlab/acme/app",
    "file://github.com/acme/app",
    "/srv/github.com:acme/app",
    "../app",
    "",
  ])("%j is on no known forge", async (remoteUrl) => {
    expect(await findForge({ remoteUrl, config, env: {} })).toBeUndefined();
  });
});

test.each([
  [github, "https://api.github.com"],
  ["https://acme.ghe.com", "https://api.acme.ghe.com"],
  ["https://code.example.com", "https://code.example.com/api/v3"],
])("the API of %s is at %s", (url, api) => expect(apiUrlOf(url)).toBe(api));

describe("the token", () => {
  const tokenAt = async (url, env, settings = config) => {
    const hosts = hostsIn(settings);
    const host = hosts.find((each) => each.url === url);
    return (await tokenFor(host, hosts, { PATH: "", ...env }, undefined)).value;
  };

  /** Like the real one, it prefers a variable to the login that it keeps. */
  function pathWithGh(script = `echo "\${GH_TOKEN:-\${GH_ENTERPRISE_TOKEN:-stored:$1:$2:$3:$4}}"`) {
    const folder = mkdtempSync(join(tmpdir(), "offshoot-gh-"));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    writeFileSync(join(folder, "gh"), `#!/bin/sh\n${script}\n`);
    chmodSync(join(folder, "gh"), 0o755);
    return folder;
  }

  test("of github.com is in GH_TOKEN, in GITHUB_TOKEN, or kept by gh", async () => {
    const PATH = pathWithGh();
    expect(await tokenAt(github, { PATH, GH_TOKEN: "\uFEFFa\r\n", GITHUB_TOKEN: "b" })).toBe("a");
    expect(await tokenAt(github, { PATH, GH_TOKEN: " ", GITHUB_TOKEN: "b" })).toBe("b");
    expect(await tokenAt(github, { PATH })).toBe("stored:auth:token:--hostname:github.com");
    const own = { forges: [{ url: github, kind: "github", token_env: "WORK" }] };
    expect(await tokenAt(github, { GH_TOKEN: "a", WORK: "c" }, own)).toBe("c");
  });

  test("of one host is never another's", async () => {
    const env = { PATH: pathWithGh(), GH_TOKEN: "a", GITHUB_TOKEN: "b", GH_ENTERPRISE_TOKEN: "c" };
    expect(await tokenAt("https://code.example.com:8443", env)).toMatch(/^stored:.*:code.example.com:8443$/);
    expect(await failureOf(tokenAt("https://code.example.com/git", env))).toBe(
      "forge_unavailable: There is no token for https://code.example.com/git. Set CODE_TOKEN to one.",
    );
    const taken = { forges: [{ url: "https://code.example.com", kind: "github", token_env: "GH_TOKEN" }] };
    expect(await tokenAt(github, env, taken)).toBe("b");
    expect(await tokenAt(github, { ...env, GITHUB_SERVER_URL: "https://code.example.com" })).toMatch(/^stored:/);
  });

  test("is named if it is missing or spoilt, and not shown", async () => {
    expect(await failureOf(tokenAt(github, { PATH: pathWithGh("exit 1") }))).toBe(
      "forge_unavailable: There is no token for https://github.com. Set GH_TOKEN to one, or run 'gh auth login'.",
    );
    const failure = await failureOf(tokenAt(github, { GH_TOKEN: "first-half\nsecond-half" }));
    expect(failure).toMatch(/a line break .* in the token in GH_TOKEN/);
    expect(failure).not.toContain("half");
  });

  test("is not looked for if a stored repository's forge has left the config", async () => {
    const repository = { url: "https://old.example.com", owner: "acme", name: "app" };
    expect(await failureOf(forgeAt(repository, config, { GH_TOKEN: "a" }))).toMatch(
      /not a forge that your config lists/,
    );
  });
});

describe("the config", () => {
  const fileWith = (forges) => ({ path: "config.yaml", bytes: Buffer.from(JSON.stringify({ forges })) });

  test("lists forges only if it is the user's own", () => {
    expect(parseConfig(fileWith(config.forges))).toEqual(config);
    expect(() => parseRepositoryConfig(fileWith(config.forges))).toThrow(/a repository cannot set 'forges'/);
  });

  test.each([
    [{ url: "code.example.com" }, /must be an HTTP or HTTPS address/],
    [{ url: "https://me:hunter2@code.example.com" }, /must be an HTTP or HTTPS address/],
    [{ kind: "gitlab" }, /cannot be "gitlab"/],
    [{ token_env: undefined }, /needs 'token_env'/],
    [{ token_env: "$TOKEN" }, /the name of an environment variable/],
    [{ token_env: "ghp_hunter2" }, /the name of an environment variable/],
  ])("refuses %o", async (change, expected) => {
    const failure = await failureOf((async () => parseConfig(fileWith([{ ...config.forges[0], ...change }])))());
    expect(failure).toMatch(expected);
    expect(failure).not.toContain("hunter2");
  });
});
