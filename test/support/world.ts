// A machine of one's own for each test: a home, a git repository, a strict provider, and the built command line.
import { appendFileSync, existsSync, mkdirSync, mkdtempSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { removeFolder } from "../../src/sandbox/system/disk.ts";
import { runCli, startCli } from "./cli.ts";
import { call, models, say, startProvider } from "./provider/index.ts";
import { runSync } from "./shells.ts";

export { main } from "./cli.ts";

/** Polls until `check` gives something truthy, and returns that. Only a test that is failing meets the time limit. */
export async function until(check, what = String(check)) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; ) {
    const startedAt = performance.now();
    const value = await check();
    if (value) return value;
    // A costly check is made less often, so that it leaves the CPU to the work that it waits for.
    await sleep(Math.min(200, 20 + 4 * (performance.now() - startedAt)));
  }
  throw new Error(`Gave up waiting for ${what}`);
}

export const bash = (command, more = {}) => call("bash", { command, ...more });
export const write = (path, content) => call("write", { path, content });

export function writeFiles(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
}

/** A file's text, or undefined if it is not there. */
export const textAt = (...path) => (existsSync(join(...path)) ? readFileSync(join(...path), "utf8") : undefined);

/**
 * `files` are the first commit of `repo`; with `git: false` it is a plain folder. `existing` is the root of a world whose
 * files are all there already.
 */
export async function createWorld({
  files = { a: "0\n" },
  git: withGit = true,
  env: more = {},
  provider: options,
  existing,
} = {}) {
  const root = existing ?? realpathSync(mkdtempSync(join(tmpdir(), "offshoot-test-")));
  const [home, repo] = [join(root, "offshoot"), join(root, "repo")];
  const provider = await startProvider(options);
  const env = {
    PATH: process.env.PATH,
    HOME: join(root, "user"),
    GIT_CONFIG_NOSYSTEM: "1",
    OFFSHOOT_HOME: home,
    OFFSHOOT_MODEL: models.anthropic,
    // By default a request goes early if a checkpoint is slow, and so a test's requests would depend on the machine's load.
    OFFSHOOT_OVERLAP: "off",
    ...provider.env,
    ...more,
  };
  const commands = [];

  /** The last argument may be options: `cwd`, `env`, and for the command line `input`. */
  const split = (args) => (typeof args.at(-1) === "object" ? [args.slice(0, -1), args.at(-1)] : [args, {}]);
  const spawnOptions = (options) => ({ cwd: resolve(world.repo, options.cwd ?? "."), env: { ...env, ...options.env } });

  function launch(how, all) {
    const [args, options] = split(all);
    commands.push(how(args.map(String), { ...spawnOptions(options), input: options.input }));
    return commands.at(-1);
  }

  const world = {
    ...{ root, home, repo, env, provider },

    git(...all) {
      const [args, options] = split(all);
      return runSync("git", args, spawnOptions(options)).trimEnd();
    },

    /** Writes files in the user's checkout, and commits all that has changed there. */
    commit(changes, message = "Change") {
      writeFiles(world.repo, changes);
      world.git("add", "--all");
      world.git("-c", "maintenance.auto=false", "commit", "--quiet", "--allow-empty", "--message", message);
    },

    /** Lowers the size limit for a file, so that a test need not write a gibibyte to pass it. */
    limitFiles(bytes) {
      appendFileSync(join(home, "config.yaml"), `\nlimits: {file: ${bytes}}\n`);
    },

    /** Starts the command line in a new process, for a test that watches, signals or kills it. */
    start: (...args) => launch(startCli, args),

    /** The same in a process of `pool`. */
    startIn: (pool, ...args) => launch(pool.start, args),

    /** Runs the command line to its end, and gives `code`, `signal`, `stdout` and `stderr`. */
    offshoot: (...args) => launch(runCli, args).done,

    /** Runs it with `--json`, and gives the value. It must exit with `exit`, by default 0. */
    async json(...all) {
      const [args, options] = split(all);
      const { code, stdout, stderr } = await world.offshoot("--json", ...args, options);
      expect(code, `offshoot ${args.join(" ")}\n${stdout}${stderr}`).toBe(options.exit ?? 0);
      return JSON.parse(stdout);
    },

    /** A new session's first run, in which the model makes these replies and then says that it is done. */
    async begin(name, text, ...replies) {
      provider.reply(...replies, say(`Done: ${text}`));
      return world.json("run", text, "--name", name);
    },

    /** The same for a session's next run. */
    async prompt(name, text, ...replies) {
      provider.reply(...replies, say(`Done: ${text}`));
      return world.json("run", text, "--session", name);
    },

    entries: async (name) => (await world.json("show", name)).entries,
    path: async (name) => (await world.json("path", name)).path,

    async [Symbol.asyncDispose]() {
      for (const command of commands) command.kill();
      await provider[Symbol.asyncDispose]();
      removeFolder(root);
      expect(provider.refusals).toEqual([]);
    },
  };
  if (existing) return world;

  const gitConfig =
    '[user]\nname = Test\nemail = test@localhost\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always\n';
  writeFiles(env.HOME, { ".gitconfig": gitConfig });
  // Whether this machine has bubblewrap must not show in what the tests read.
  writeFiles(home, { "told-unconfined": "" });
  mkdirSync(repo);
  writeFiles(repo, files);
  if (withGit) {
    world.git("init", "--quiet");
    world.commit({}, "First");
  }
  return world;
}
