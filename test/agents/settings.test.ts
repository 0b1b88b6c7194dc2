import fs from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { loadConfig } from "../../src/agents/config.ts";
import { findAgent, listAgents } from "../../src/agents/find.ts";
import { distrust, trust, trustedFiles } from "../../src/agents/trust.ts";
import { scratchFolder } from "../support/commands.ts";

function settings(files) {
  const root = scratchFolder();
  const put = (path, content) => {
    fs.mkdirSync(dirname(join(root, path)), { recursive: true });
    fs.writeFileSync(join(root, path), content);
  };
  for (const [path, content] of Object.entries({ "repo/README": "", ...files })) put(path, content);
  const [home, repository] = [join(root, "home"), join(root, "repo")];
  return { root, put, home, repository, places: { home, repository, cwd: root } };
}

test("an agent comes from a path, a trusted repository, the home or Offshoot, in that order", async () => {
  const { root, home, repository, places } = settings({
    "mine.yaml": "name: shared\nprompt: path",
    "repo/.offshoot/agents/x.yaml": "name: shared\nprompt: repository",
    "repo/.offshoot/agents/y.yml": "name: theirs",
    "home/agents/z.yaml": "name: shared\nprompt: home",
  });
  expect(await findAgent("default", places)).toMatchObject({ spec: { name: "default" }, file: undefined });
  expect(await findAgent("mine.yaml", places)).toMatchObject({
    spec: { prompt: "path" },
    file: join(root, "mine.yaml"),
  });
  const untrusted = join(repository, ".offshoot/agents/x.yaml");
  expect(await findAgent("shared", places)).toMatchObject({ spec: { prompt: "home" }, untrusted });
  await expect(findAgent("theirs", places)).rejects.toMatchObject({ hint: expect.stringContaining("offshoot trust") });
  expect((await listAgents(places)).untrusted).toHaveLength(2);

  await trust(home, repository);
  expect((await findAgent("shared", places)).spec.prompt).toBe("repository");
  const listed = (await listAgents(places)).agents.map(({ spec, source }) => `${spec.name} ${source}`);
  expect(listed).toEqual(["shared repository", "theirs repository", "default built-in"]);
  await expect(findAgent("thiers", places)).rejects.toMatchObject({
    code: "not_found",
    hint: "Did you mean 'theirs'?",
  });
  await expect(findAgent("./none", places)).rejects.toMatchObject({ code: "not_found" });
});

test("a broken file hides no other, and is reported when it may be the one asked for", async () => {
  const { places } = settings({
    "home/agents/good.yaml": "name: good",
    "home/agents/._good.yaml": "\0\x05\x16",
    "home/agents/bad.yaml": "name: default\naprove: [bash]",
    "home/agents/one.yaml": "name: twin",
    "home/agents/two.yaml": "name: twin",
  });
  expect((await findAgent("good", places)).spec).toEqual({ name: "good" });
  for (const name of ["bad", "default"]) await expect(findAgent(name, places)).rejects.toThrow("bad.yaml, line 2");
  await expect(findAgent("twin", places)).rejects.toThrow(/one.yaml and .*two.yaml both define/);
  await expect(findAgent("other", places)).rejects.toMatchObject({ hint: expect.stringContaining("bad.yaml") });
  expect((await listAgents(places)).problems).toHaveLength(2);
});

test("a repository's config applies only while it is trusted", async () => {
  const { home, repository, places } = settings({
    "home/config.yaml": "model: openai/mine\ncheck: mine",
    "repo/.offshoot/config.yaml": "setup: npm ci\ncheck: theirs",
    "repo/.offshoot/agents/a.yaml": "name: a",
  });
  const passedOver = {
    config: { model: "openai/mine", check: "mine" },
    untrusted: join(repository, ".offshoot/config.yaml"),
  };
  expect(await loadConfig(places)).toEqual(passedOver);
  expect(await trust(home, repository)).toMatchObject({
    config: { setup: "npm ci" },
    agents: [{ spec: { name: "a" } }],
    files: [".offshoot/config.yaml", ".offshoot/agents/a.yaml"],
  });
  expect(await loadConfig(places)).toEqual({ config: { model: "openai/mine", setup: "npm ci", check: "theirs" } });
  await distrust(home, repository);
  expect(await loadConfig(places)).toEqual(passedOver);
});

test("any change under .offshoot takes the trust away, through a symlink too", async () => {
  const { root, put, home, repository } = settings({ "repo/.offshoot/setup.sh": "a", "repo/real.yaml": "setup: a" });
  fs.symlinkSync("../real.yaml", join(repository, ".offshoot/config.yaml"));
  fs.symlinkSync(repository, join(root, "alias"));
  for (const change of [
    () => put("repo/.offshoot/setup.sh", "b"),
    () => put("repo/real.yaml", "setup: b"),
    () => put("repo/.offshoot/agents/new.yaml", "name: new"),
    () => fs.rmSync(join(repository, ".offshoot/setup.sh")),
  ]) {
    await Promise.all([trust(home, repository), trust(home, join(root, "alias"))]);
    put("repo/README", "changed");
    expect(await trustedFiles(home, repository)).toBeDefined();
    change();
    expect(await trustedFiles(home, repository)).toBeUndefined();
  }
});

test("settings that cannot be shown are not trusted, and stop no run", async () => {
  const { put, home, repository, places } = settings({ "repo/.offshoot/config.yaml": "setpu: a" });
  await expect(trust(home, repository)).rejects.toThrow("unknown key 'setpu'");
  put("repo/.offshoot/config.yaml", "");
  for (const name of ["a", "b"]) fs.symlinkSync(".", join(repository, ".offshoot", name));
  await expect(trust(home, repository)).rejects.toThrow("too large for settings");
  expect(await trustedFiles(home, repository)).toBeUndefined();
  expect((await loadConfig(places)).config).toEqual({});
  expect((await findAgent("default", places)).file).toBeUndefined();
});

test("a home that is a repository's .offshoot is the user's own", async () => {
  const { repository } = settings({
    "repo/.offshoot/config.yaml": "check: a",
    "repo/.offshoot/agents/a.yaml": "name: a",
  });
  const places = { home: join(repository, ".offshoot"), repository };
  expect(await loadConfig(places)).toEqual({ config: { check: "a" } });
  expect(await listAgents(places)).toMatchObject({ agents: [{ source: "home" }, {}], untrusted: [] });
});
