import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { trust } from "../../src/agents/trust.ts";
import { loginsOf } from "../../src/drivers/acp/confine.ts";
import { createAcpWorld } from "../acp/support.ts";
import { createBench, refused } from "../files/bench.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { call } from "../support/provider/index.ts";
import { writeFiles } from "../support/world.ts";
import { attempt, fake } from "./support.ts";

const secret = fake("home");

describe.skipIf(!has("bubblewrap", hasBubblewrap))("a confined command", () => {
  test("cannot read ~/.aws/credentials, is told how that is allowed, and then can", async () => {
    await using bench = await createBench();
    writeFiles(bench.env.HOME, { ".aws/credentials": secret, ".aws/other": secret });
    await bench.create("s");
    const [hidden] = (await attempt(bench, "s", "cat ~/.aws/credentials")).results;
    expect(hidden).toMatchObject({ isError: true, text: expect.stringContaining('allow_read: ["~/.aws"]') });
    expect(hidden.text).not.toContain(secret);

    writeFiles(bench.home, { "config.yaml": "allow_read: [~/.aws/credentials]" });
    const [allowed, other] = (await attempt(bench, "s", "cat ~/.aws/credentials", "cat ~/.aws/other")).results;
    expect([allowed.text, other.isError]).toEqual([secret, true]);
  });

  test("finds no credential, wherever a link or a variable has put it, and still has the settings", async () => {
    await using bench = await createBench();
    const { HOME } = bench.env;
    const hidden = [
      ...[".ssh/id_ed25519", ".ssh/work/deploy", "keys/named", ".gnupg/private-keys-v1.d/A.key", ".netrc", ".pypirc"],
      ...[".config/gcloud/credentials.db", ".azure/tokens.json", ".docker/config.json", ".git-credentials"],
      ...[".config/gh/hosts.yml", ".cargo/credentials.toml", ".claude/.credentials.json", ".codex/auth.json"],
      ...["dotfiles/aws", "dotfiles/kube/config", "moved/one", "moved/two"],
    ];
    const shown = {
      ".ssh/known_hosts": "example.com ssh-ed25519 AAAA\n",
      ".ssh/config": "Host *\n  IdentityFile ~/keys/named\n",
      ".ssh/id_ed25519.pub": "ssh-ed25519 BBBB\n",
      ".gnupg/pubring.kbx": "public\n",
      ".aws/config": "region = north\n",
      ".yarnrc.yml": "npmRegistryServer: https://yarn.example.com\n",
    };
    const npmrc = `registry=https://npm.example.com/\n//npm.example.com/:_authToken=${secret}\nproxy=http://me:${secret}@proxy\n`;
    writeFiles(HOME, { ...Object.fromEntries(hidden.map((path) => [path, secret])), ...shown, ".npmrc": npmrc });
    symlinkSync("../dotfiles/aws", join(HOME, ".aws/credentials"));
    symlinkSync("dotfiles/kube", join(HOME, ".kube"));
    Object.assign(bench.env, {
      KUBECONFIG: `${HOME}/moved/one:${HOME}/moved/two`,
      CLOUDSDK_CONFIG: HOME,
      NETRC: "/dev/null",
    });
    await bench.create("s");

    const reading = [
      `grep -Rsl ${secret} ~ || echo none >/dev/stdout`,
      `cd; cat ${Object.keys(shown).join(" ")} .npmrc`,
    ];
    const [search, settings] = (await attempt(bench, "s", ...reading)).results;
    expect(search.text).toBe("none");
    expect(settings.text).toContain(`${Object.values(shown).join("")}registry=https://npm.example.com/\n# Offshoot`);
  });

  test("that is an outside agent reads agents' logins, and no other credential", async () => {
    await using world = await createAcpWorld();
    writeFiles(world.user, { ".codex/auth.json": "its login", ".netrc": secret });
    world.turns([{ run: "cat ~/.codex/auth.json ~/.netrc" }]);
    await world.ask("Look");
    expect((await world.entries()).find(({ kind }) => kind === "tool_result").text).toBe("its login");
  });
});

test("an agent that we know gets only its own login, and its cloud's", () => {
  expect(loginsOf({ command: "/bin/codex-acp" }, {})).toEqual(["codex"]);
  expect(loginsOf({ command: "claude-agent-acp" }, { CLAUDE_CODE_USE_BEDROCK: "1" })).toEqual(["claude", "aws"]);
});

test("the file tools refuse credentials and /proc, through links and with confinement off", async () => {
  await using bench = await createBench({ files: { "aws/credentials": secret }, env: { OFFSHOOT_CONFINE: "off" } });
  writeFiles(bench.env.HOME, { ".netrc": secret });
  symlinkSync(join(bench.repo, "aws"), join(bench.env.HOME, ".aws"));
  bench.sh("ln -s ~/.netrc netrc; ln -s /proc/self proc; ln -s aws/credentials link");
  await bench.create("s", { here: true });
  const paths = ["aws/credentials", "link", "netrc", "~/.netrc", "proc/environ", "/proc/self/environ"];
  const calls = paths.flatMap((path) => [call("read", { path }), call("grep", { path, pattern: "." })]);
  const { results } = await attempt(bench, "s", call("grep", { pattern: "." }), ...calls);
  expect(results.map(({ isError }) => isError)).toEqual([false, ...calls.map(() => true)]);
  expect(results[1].text).toContain("allow_read");
  expect(JSON.stringify(results)).not.toContain(secret);
});

test("a repository cannot allow a read", async () => {
  await using bench = await createBench({ files: { ".offshoot/config.yaml": "allow_read: [~/.ssh]" } });
  await refused(trust(bench.home, bench.repo), "bad_input", "a repository cannot set 'allow_read'");
});
