import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createAcpWorld } from "../acp/support.ts";
import { mcpServerPath } from "../support/mcp-server.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { say } from "../support/provider/index.ts";
import { bash, createWorld, textAt, write, writeFiles } from "../support/world.ts";

const lastResult = (world) => world.provider.requests.at(-1).results.at(-1).text;

/** The values that these variables have for a command in the session. */
async function seenIn(world, session, env, names = Object.keys(env)) {
  const print = [process.execPath, "-p", "JSON.stringify(process.env)"];
  const seen = JSON.parse((await world.offshoot("exec", session, "--", ...print, { env })).stdout);
  return Object.fromEntries(names.map((name) => [name, seen[name]]));
}

test("search paths into the user's checkout always lead into the sandbox, and other paths if it has them", async () => {
  await using world = await createWorld({ files: { "lib/a b.js": "", "dev.db": "", ".gitignore": "data\n" } });
  const { repo, root } = world;
  writeFiles(repo, { "data/large": "" });
  fs.symlinkSync(repo, join(root, "alias"));
  await world.begin("s", "one");
  const folder = await world.path("s");

  const following = (top) => ({
    PATH: `${top}/bin:${process.env.PATH}`,
    VIRTUAL_ENV: `${top}/.venv`,
    NODE_PATH: `relative::${top}/lib/:${repo}-other/lib:${repo}/../beside`,
    PROJECT: top,
    SCRIPT: `${top}/lib/a b.js`,
    DATABASE_URL: `sqlite:///${top}/dev.db?mode=rw`,
    CFLAGS: `-O2 -I${top}/lib -I${repo}/data`,
  });
  const staying = { DATA_PATH: `${repo}/data/large`, XDG_DATA_HOME: `${repo}/lib`, OTHER: `/mirror${repo}/lib` };
  expect(await seenIn(world, "s", { ...following(repo), ...staying, PYTHONPATH: `${root}/alias/src` })).toEqual({
    ...following(folder),
    ...staying,
    PYTHONPATH: `${folder}/src`,
  });
});

test("paths into any folder that a fork descends from lead into the fork", async () => {
  await using world = await createWorld({ files: { "lib/a": "" } });
  await world.begin("first", "one");
  for (const [source, name] of [
    ["first", "second"],
    ["second", "third"],
    ["first", "sibling"],
  ])
    await world.json("fork", source, "--name", name);
  const [first, second, third, sibling] = await Promise.all(["first", "second", "third", "sibling"].map(world.path));

  const env = { PYTHONPATH: `${first}/x:${second}/y:${third}/z:${sibling}/lib`, OLD: first, COMPARED: sibling };
  expect(await seenIn(world, "third", env)).toEqual({
    PYTHONPATH: `${third}/x:${third}/y:${third}/z:${third}/lib`,
    OLD: third,
    COMPARED: sibling,
  });
});

test("nothing is redirected in the user's own folder, or out of a checkout that holds their home", async () => {
  await using world = await createWorld({ files: { "user/bin/tool": "" } });
  const env = { NODE_PATH: join(world.repo, "user/bin") };
  world.provider.reply(say("Done."));
  await world.json("run", "one", "--name", "here", "--here");
  expect(await seenIn(world, "here", env)).toEqual(env);

  await world.begin("s", "one");
  const dotfiles = { ...env, HOME: join(world.repo, "user") };
  expect(await seenIn(world, "s", dotfiles)).toEqual(dotfiles);
});

test("setup, an agent's commands, stdio servers and outside agents all run the sandbox's programs", async () => {
  await using world = await createAcpWorld();
  const { repo, home } = world;
  writeFiles(repo, { "bin/mark": '#!/bin/sh\necho "$0" > "$1"; shift; exec "$@"\n' });
  fs.chmodSync(join(repo, "bin/mark"), 0o755);
  world.commit({});
  const options = { env: { PATH: `${repo}/bin:${process.env.PATH}` } };
  const server = { command: "mark", args: ["by-server", process.execPath, mcpServerPath] };
  writeFiles(home, {
    "config.yaml": "setup: mark by-setup",
    "agents/served.yaml": JSON.stringify({ name: "served", mcp: { server } }),
  });

  world.provider.reply(bash("mark by-command"), say("Done."));
  await world.json("run", "one", "--name", "s", "--agent", "served", options);
  world.turns([{ run: "mark by-guest" }]);
  await world.json("run", "two", "--session", "s", "--agent", "guest", options);
  const folder = await world.path("s");
  for (const who of ["setup", "command", "server", "guest"])
    expect(textAt(folder, `by-${who}`), who).toBe(`${folder}/bin/mark\n`);
});

test.skipIf(!has("bubblewrap", hasBubblewrap))("what starts the confinement never comes from the sandbox", async () => {
  await using world = await createWorld({ env: { OFFSHOOT_CONFINE: "on" } });
  const env = { PATH: `${world.repo}/bin:${process.env.PATH}`, LD_LIBRARY_PATH: `${world.repo}/lib` };
  // Bubblewrap would fail to start if either of these were taken for the real thing.
  const shadow = "mkdir bin lib; cp /bin/false bin/bwrap; echo broken > lib/libcap.so.2";
  world.provider.reply(bash(shadow), bash('echo "$LD_LIBRARY_PATH"'), say("Done."));
  await world.json("run", "one", "--name", "s", { env });
  expect(lastResult(world)).toBe(join(await world.path("s"), "lib"));
});

describe.skipIf(!has("python3", spawnSync("python3", ["-c", "import venv"]).status === 0))("with Python", () => {
  const files = { "src/sums/__init__.py": "def add(a, b): return a + b\n", ".gitignore": ".venv\n__pycache__\n" };
  const check = "python -B -c 'import sums; assert sums.add(1, 2) == 3'";
  const breakIt = () => write("src/sums/__init__.py", "def add(a, b): return a - b\n");

  /** Makes a virtual environment with these files among its packages, and gives the variables that activate it. */
  function makeEnvironment(prefix, installed) {
    execFileSync("python3", ["-m", "venv", "--without-pip", prefix]);
    const [version] = fs.readdirSync(join(prefix, "lib"));
    writeFiles(join(prefix, "lib", version, "site-packages"), installed);
    return { VIRTUAL_ENV: prefix, PATH: `${prefix}/bin:${process.env.PATH}` };
  }

  test.each([
    ["in the checkout", "repo/.venv"],
    ["elsewhere", "environment"],
  ])("with an editable install in an active environment %s, broken code fails its test and its race", async (_, at) => {
    await using world = await createWorld({ files });
    const env = makeEnvironment(join(world.root, at), { "__editable__.sums-1.pth": `${world.repo}/src\n` });
    world.provider.reply(bash(`${check} && echo passed`), breakIt(), bash(check), say("Done."));
    await world.json("run", "one", "--name", "s", { env });
    const [before, , after] = world.provider.requests.at(-1).results;
    expect([before.text, after.text]).toEqual(["passed", expect.stringContaining("AssertionError")]);

    world.provider.respond(({ results }) => (results.length === 0 ? breakIt() : say("Done.")));
    const entrants = ["--model", "chat/one", "--model", "chat/two"];
    const race = await world.json("race", "two", ...entrants, "--check", check, "--merge", { env, exit: 1 });
    expect(race.entrants.map(({ passed }) => passed)).toEqual([false, false]);
    expect(textAt(world.repo, "src/sums/__init__.py")).toBe(files["src/sums/__init__.py"]);
  });

  test("finders, and environments that are not active, put the sandbox first on PYTHONPATH", async () => {
    await using world = await createWorld({ files });
    const { repo } = world;
    await world.begin("s", "one");
    const folder = await world.path("s");
    expect(await seenIn(world, "s", {}, ["PYTHONPATH"])).toEqual({ PYTHONPATH: undefined });

    makeEnvironment(join(world.env.HOME, ".cache/pypoetry/virtualenvs/sums-py3"), {
      "__editable___sums_finder.py": `MAPPING: dict[str, str] = {'sums': '${repo}/src/sums', 'a.b': '${repo}/more/a/b'}`,
      "_editable_impl_flat.py": `F.map_module('flat', '${repo}/flat/__init__.py')`,
      "other.pth": `# ${repo}/comment\nimport os\n/another/project\n`,
    });
    expect(await seenIn(world, "s", { PYTHONPATH: `/theirs:${repo}/src` })).toEqual({
      PYTHONPATH: `${folder}/src:${folder}/more:${folder}:/theirs`,
    });
  });
});
