// What a strictly isolated command can see, and what it cannot.
import { chmodSync, existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { agent } from "../library/files-bench.ts";
import { ask, files } from "../services/support.ts";
import { commandBench } from "../support/commands.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { call } from "../support/provider/index.ts";
import { bash, createWorld, textAt, until, write, writeFiles } from "../support/world.ts";

const commandEnv = { GREETING: "hello", APP_TOKEN: "the-token-of-the-app" };

async function createHost(options = {}) {
  const world = await createWorld({ files, ...options });
  const env = { ...world.env, HOST_SETTING: "host-only" };
  const reopen = (more = {}) => open({ env, agents: [agent("coder")], ...more });
  const offshoot = await reopen({ isolation: "strict", commandEnv });
  return {
    ...world,
    ...{ env, reopen, offshoot },
    create: (name, host = offshoot) => host.createSession({ agent: "coder", repo: world.repo, name }),
    /** The results of these calls. */
    async run(session, ...calls) {
      world.provider.reply(...calls, "Done");
      expect(await session.prompt("Go")).toMatchObject({ status: "completed" });
      return (await session.entries())
        .filter(({ kind }) => kind === "tool_result")
        .slice(-calls.length)
        .map(({ text }) => text);
    },
    async [Symbol.asyncDispose]() {
      await offshoot.close();
      await world[Symbol.asyncDispose]();
    },
  };
}

/** Prints those of the paths that exist. */
const seen = (paths) =>
  `for path in ${paths.map((path) => `'${path}'`).join(" ")}; do [ ! -e "$path" ] || echo "$path"; done`;
const allObjects = "git cat-file --batch-all-objects --batch | tr -d '\\0'";

test("open refuses what is no isolation, and fails where commands cannot be isolated", async () => {
  await using world = await createWorld();
  const home = join(world.root, "unused");
  const strict = { isolation: "strict" };
  for (const bad of [
    { isolation: "loose" },
    { commandEnv },
    { ...strict, commandEnv: "A=1" },
    { ...strict, commandEnv: { A: 1 } },
  ])
    await expect(open({ env: world.env, home, ...bad })).rejects.toMatchObject({ code: "bad_input" });
  for (const changes of [{ OFFSHOOT_CONFINE: "off" }, { PATH: world.root }])
    await expect(open({ env: { ...world.env, ...changes }, home, ...strict })).rejects.toMatchObject({
      code: "unsupported",
      hint: expect.not.stringContaining("=off"),
    });
  expect(existsSync(home)).toBe(false);
});

describe.skipIf(!has("bubblewrap", hasBubblewrap))("strict isolation", () => {
  test("commands and file tools see their own sandbox, and nothing of the host or of another session", async () => {
    await using host = await createHost();
    writeFiles(host.env.HOME, { "notes.txt": "host-only" });
    writeFiles(host.repo, { "untracked.txt": "host-only" });
    const [alice, bob] = [await host.create("alice"), await host.create("bob")];
    await host.run(alice, write("plan", "alice-only"), bash("echo alice-only | tee /tmp/a /dev/shm/a ~/.a"));
    await alice.service({ command: "node server.cjs $PORT 127.0.0.1 alice-only" });
    const others = [
      join(await alice.path(), "plan"),
      join(host.home, "state", alice.sandboxId),
      join(host.home, "offshoot.db"),
      join(host.env.HOME, "notes.txt"),
      join(host.repo, "untracked.txt"),
      join(host.repo, ".git/config"),
      join(process.cwd(), "package.json"),
      ...["/tmp/a", "/dev/shm/a", "/home/agent/.a", "/etc/shadow", "/run", "/sys"],
    ];
    const [paths, variables, processes, writes, programs] = await host.run(
      bob,
      bash(seen(others)),
      bash("env"),
      bash("cat /proc/[0-9]*/cmdline /proc/[0-9]*/environ | tr '\\0' ' '"),
      bash("for f in /x /usr/x /etc/x ../x x /tmp/x ~/x; do if (echo own > $f) 2>/dev/null; then echo $f; fi; done"),
      bash("node -p 1+1 && npm --version >/dev/null && cat /tmp/x ~/x"),
    );
    expect([paths, programs]).toEqual(["[No output.]", "2\nown\nown"]);
    // The test's home lies in /tmp, where the folder's parent is one of the sandbox's own.
    expect(writes.replace("../x\n", "")).toBe("x\n/tmp/x\n/home/agent/x");
    expect(existsSync(join(await bob.path(), "../x"))).toBe(false);
    expect(variables).toMatch(/^GREETING=hello$/m);
    expect(variables).toMatch(/^APP_TOKEN=\[secret:APP_TOKEN/m);
    expect(variables + processes).not.toMatch(/host-only|alice|ANTHROPIC|OFFSHOOT_HOME/);

    await bob.exec(`ln -s '${others[0]}' file; ln -s '${host.env.HOME}' folder; ln -s '${others[3]}' /tmp/link`);
    const tries = [
      others[0],
      others[3],
      "file",
      "folder",
      "folder/notes.txt",
      "/tmp/link",
      "/tmp/a",
      "~/notes.txt",
      "/proc/self/environ",
      "..",
      "/",
    ];
    const results = await host.run(
      bob,
      ...tries.map((path) => call("read", { path })),
      ...[".", "folder", "/tmp", "/", host.root].flatMap((path) => [
        call("grep", { pattern: "-onl[y]", path }),
        call("glob", { pattern: "**/{plan,notes.txt}", path }),
      ]),
      write("folder/new", "text"),
      call("read", { path: "/tmp/x" }),
    );
    expect(results.join("\n")).not.toMatch(/host-only|alice-only|alice-\w+\/plan$/m);
    expect([results[2], results.at(-2), results.at(-1)]).toEqual([
      expect.stringContaining("outside the sandbox"),
      expect.stringContaining("outside the sandbox"),
      "1\town",
    ]);

    await bob.archive();
    expect((await bob.exec(seen(["/tmp/x", "x"]))).output).toBe("x\n");
  });

  test("what a host keeps among the system's programs is hidden, and the programs are not", async () => {
    const { run, root, confinement } = commandBench();
    const strict = { home: join(root, "user"), temporary: join(root, "user") };
    const hidden = ["/usr/share/git-core", "/usr", "/"];
    const { output } = await run(
      "ls -A /usr/share/git-core; git --version",
      {},
      { confinement: { ...confinement, hidden, strict } },
    );
    expect([readdirSync(hidden[0]).length > 0, output]).toEqual([true, expect.stringMatching(/^git version/)]);
  });

  test("git works, with the session's own history and none of another's", async () => {
    await using host = await createHost();
    host.git("config", "remote.origin.url", "https://host-only@example.com/app");
    writeFiles(host.repo, {
      ".git/hooks/pre-commit":
        '#!/bin/sh\ngit diff --cached >/dev/null && echo "hook $GREETING$HOST_SETTING" >>/tmp/hooks\n',
    });
    chmodSync(join(host.repo, ".git/hooks/pre-commit"), 0o755);
    const alice = await host.create("alice");
    await host.run(alice, bash("echo alice-only >plan; echo same >same; git add .; git commit -qm alice-only"));
    const bob = await host.create("bob");
    const look = bash(
      `${allObjects} | grep -ac alice; git for-each-ref | grep -c alice; git config -l | grep -c host-only; git fsck --no-dangling --no-progress && git log --format=%s`,
    );
    expect(await host.run(bob, write("same", "same\n"), look)).toEqual([expect.any(String), "0\n0\n0\nFirst"]);

    // The repository has this content already, from Alice, so our own git writes no copy of it.
    await bob.commit({ message: "Ours" });
    host.commit({ later: "1\n" }, "Later");
    await bob.sync();
    const [log, hooks] = await host.run(
      bob,
      bash(
        "echo b >b; git add b; git commit -qm Bob; git gc -q; echo c >c; git stash -uq; git show HEAD:same HEAD:later",
      ),
      bash("sort -u /tmp/hooks"),
    );
    expect([log, hooks]).toEqual(["same\n1", "hook hello"]);
    const [forked, stash] = await host.run(
      await bob.fork(),
      look,
      bash("git stash pop -q >/dev/null; git status --short"),
    );
    expect([forked, stash]).toEqual([expect.stringMatching(/^0\n0\n0\nBob\n/), "?? c"]);
    await bob.merge();
    expect(host.git("show", "main:b")).toBe("b");

    // Our own git, which is not isolated, follows no link from a checkout's git directory to another session's branch.
    const link = `ln -sf '${host.repo}/.git/refs/heads/session/alice' "$(git rev-parse --git-dir)/refs/heads/session/eve"`;
    expect(
      (await host.run(await host.create("eve"), bash(link), bash(`${allObjects} | grep -ac alice; true`)))[1],
    ).toBe("0");
  });

  test("a session from files is isolated too, and its service comes back after a restore", async () => {
    await using host = await createHost();
    const session = await host.offshoot.createSession({ agent: "coder", files });
    const service = await session.service({ command: "node server.cjs" });
    const commit = "git init -q /tmp/own && git -C /tmp/own commit -q --allow-empty -m Own";
    const results = await host.run(
      session,
      write("page", "two"),
      bash(`${commit}; ${seen([join(host.home, "offshoot.db")])}`),
      write("page", "three"),
    );
    expect(results[1]).toBe("[No output.]");
    await session.restore({ at: (await session.entries()).find(({ kind }) => kind === "tool_result").seq });
    expect((await ask(service)).page).toBe("two");
  });

  test("no MCP server is started in the sandbox with the host's rights", async () => {
    const mcp = { docs: { command: "touch", args: ["ran"] } };
    await using host = await createHost({ files: { ".mcp.json": JSON.stringify({ mcpServers: mcp }) } });
    await host.json("trust");
    const notices = [];
    const options = { agents: [{ ...agent("coder"), mcp }], onNotice: (text) => notices.push(text) };
    await using offshoot = await host.reopen({ isolation: "strict", ...options });
    await expect(host.create("own", offshoot)).rejects.toMatchObject({ code: "unsupported" });
    expect(await offshoot.listSessions()).toEqual([]);
    const session = await offshoot.createSession({ repo: host.repo });
    expect(await host.run(session, bash("ls -A"))).toEqual([".git\n.mcp.json"]);
    expect(notices).toContainEqual(expect.stringContaining("could not be isolated"));
  });

  test("a submodule works, and another session's nested repository is not seen", async () => {
    await using host = await createHost();
    const library = join(host.repo, "library");
    mkdirSync(library);
    host.git("-C", library, "init", "-q");
    host.git("-C", library, "commit", "-q", "--allow-empty", "-m", "Library");
    host.git("submodule", "add", "-q", "./library", "library");
    host.git("commit", "-qm", "Add it");
    await host.run(await host.create("alice"), bash("cd library && git commit -q --allow-empty -m alice-only"));
    const look = bash(`git status --short; cd library; git log --format=%s; ${allObjects} | grep -a alice; true`);
    expect(await host.run(await host.create("bob"), look)).toEqual(["Library"]);
  });

  test("setup, checks, services and exec are isolated, and a session stays so in any process", async () => {
    await using host = await createHost();
    const probe = `echo "$GREETING|$HOST_SETTING|$(${seen([join(host.home, "config.yaml"), join(host.repo, "page")])})"`;
    writeFiles(host.home, { "config.yaml": JSON.stringify({ setup: `${probe} >page` }) });
    const session = await host.create("s");
    await host.run(session, write("broken", ""));
    expect((await ask(await session.service({ command: `${probe} >>page; node server.cjs` }))).page).toBe(
      "hello||\nhello||\n",
    );
    expect((await session.exec(probe)).output).toBe("hello||\n");
    await host.run(session, call("bash", { command: `${probe} >job`, background: true }));
    await until(async () => textAt(await session.path(), "job") === "hello||\n");
    expect(JSON.stringify(await session.bisect({ check: `${probe}; [ ! -e broken ]` }))).toContain('"hello||\\n"');
    await expect(host.offshoot.createSession({ repo: host.repo, here: true })).rejects.toMatchObject({
      code: "bad_input",
    });

    await using plain = await host.reopen();
    const resumed = await plain.getSession("s");
    expect([await host.run(resumed, bash(probe)), await host.run(await resumed.fork(), bash(probe))]).toEqual([
      ["||"],
      ["||"],
    ]);
    await using unconfined = await host.reopen({ env: { ...host.env, OFFSHOOT_CONFINE: "off" } });
    const there = await unconfined.getSession("s");
    for (const attempt of [() => there.prompt("Go"), () => there.exec("true")])
      await expect(attempt()).rejects.toMatchObject({ code: "unsupported" });

    // One that was made without isolation becomes strict, and loses its copies of other sessions' branches.
    const older = await host.create("older", plain);
    const branches = `${probe}; git branch --list session/s`;
    expect((await host.run(older, bash(branches)))[0]).toMatch(/host-only.*session\/s/s);
    expect(await host.run(await host.offshoot.getSession("older"), bash(branches))).toEqual(["hello||"]);
    expect(await host.run(older, bash(branches))).toEqual(["||"]);
  });
});
