import { chmodSync, existsSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { openStore } from "../../src/store/store.ts";
import { say, unknownModel } from "../support/provider/index.ts";
import { createWorld, write, writeFiles } from "../support/world.ts";

const noKeys = {
  OFFSHOOT_MODEL: undefined,
  ANTHROPIC_API_KEY: undefined,
  OPENAI_API_KEY: undefined,
  GEMINI_API_KEY: undefined,
  OPENROUTER_API_KEY: undefined,
};

/** What a person sees, with this test's folder as ROOT. */
async function refusal(world, ...args) {
  const { code, stdout, stderr } = await world.offshoot(...args);
  return `${stdout}${stderr}[exit ${code}]`.replaceAll(world.root, "ROOT");
}

async function expectNothingMade(world) {
  expect(await world.json("list", "--all")).toEqual([]);
  expect(world.git("for-each-ref", "refs/heads/session", "refs/offshoot")).toBe("");
  for (const folder of ["sandboxes", "state"]) {
    expect(existsSync(join(world.home, folder)) ? readdirSync(join(world.home, folder)) : []).toEqual([]);
  }
}

describe("a run that cannot start says why, and makes nothing", () => {
  test("for want of a model", async () => {
    await using world = await createWorld();
    expect(await refusal(world, "run", "go", { env: noKeys })).toMatchInlineSnapshot(`
      "Error: No model is chosen, and no provider's key is set.
      Hint: Set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY or OPENROUTER_API_KEY, or name a model with --model or OFFSHOOT_MODEL, such as ollama/qwen3.
      [exit 2]"
    `);
    expect(await refusal(world, "run", "go", "--model", "openai/gpt-6-luna", { env: noKeys })).toMatchInlineSnapshot(`
      "Error: Models of openai need a key, and OPENAI_API_KEY is not set.
      Hint: Set it to your API key, or choose another provider's model with --model.
      [exit 2]"
    `);
    expect(await refusal(world, "run", "go", "--model", "antropic/claude")).toMatchInlineSnapshot(`
      "Error: The model 'antropic/claude' names an unknown provider, 'antropic'.
      Hint: The providers are anthropic, openai, google, openrouter, ollama, chat and script. For any other chat-completions server, set CHAT_BASE_URL and use chat/claude.
      [exit 2]"
    `);
    expect(await refusal(world, "run", "go", "--model", "chat/unpriced", "--max-cost", "1")).toMatchInlineSnapshot(`
      "Error: --max-cost cannot be kept, since the price of chat/unpriced is not known.
      Hint: Give it a price under 'models' in config.yaml, or limit the run with --max-turns instead.
      [exit 2]"
    `);
    await expectNothingMade(world);
  });

  test("for a mistake in the command", async () => {
    await using world = await createWorld();
    expect(await refusal(world, "run", "  ")).toMatchInlineSnapshot(`
      "Error: The prompt is empty.
      Hint: Say what to do, as in: offshoot run "fix the failing test"
      [exit 2]"
    `);
    expect(await refusal(world, "run", "go", "--name", "../up")).toMatchInlineSnapshot(`
      "Error: '../up' cannot be a session's name.
      Hint: Use up to 100 letters, digits, dots, dashes and underscores, as in 'fix-login'.
      [exit 2]"
    `);
    expect(await refusal(world, "run", "go", "--base=--output=x")).toMatchInlineSnapshot(`
      "Error: There is no branch or commit '--output=x'.
      Hint: List them with 'git branch --all'.
      [exit 2]"
    `);
    expect(await refusal(world, "run", "go", "--max-turns", "many")).toMatchInlineSnapshot(`
      "Error: Option '--max-turns <n>' argument 'many' is invalid. It takes a whole number above 0.
      Hint: See 'offshoot run --help'.
      [exit 2]"
    `);
    expect(await refusal(world, "run", "go", "--atach", "x")).toMatchInlineSnapshot(`
      "Error: Unknown option '--atach'.
      Hint: Did you mean --attach? See 'offshoot run --help'.
      [exit 2]"
    `);
    expect(await refusal(world, "run", "go", "--attach", "missing.png")).toMatchInlineSnapshot(`
      "Error: Cannot attach ROOT/repo/missing.png: there is no such file.
      Hint: --attach takes an image, a PDF or a text file.
      [exit 2]"
    `);
    expect(await refusal(world, "run", "go", "--agent", "defualt")).toMatchInlineSnapshot(`
      "Error: There is no agent named 'defualt'.
      Hint: Did you mean 'default'?
      [exit 2]"
    `);
    expect(await refusal(world, "run", "fix", "the", "test")).toMatchInlineSnapshot(`
      "Error: Too many arguments for 'run'. Expected 1 argument but got 3.
      Hint: Put text of several words in quotes. See 'offshoot run --help'.
      [exit 2]"
    `);
    expect(await refusal(world, "run", "go", "--continue")).toMatchInlineSnapshot(`
      "Error: There is no session for ROOT/repo.
      Hint: Find one with 'offshoot list --all' and name it, or start one with 'offshoot run "…"'.
      [exit 2]"
    `);
    expect(await refusal(world, "run", "-", { input: "x".repeat(5 * 1024 * 1024) })).toMatchInlineSnapshot(`
      "Error: The prompt is over 4 MiB.
      Hint: Put the text in a file, and ask the agent to read it.
      [exit 2]"
    `);
    await expectNothingMade(world);
  });

  test("for want of a repository, a commit, or a git that is new enough", async () => {
    await using world = await createWorld({ git: false });
    expect(await refusal(world, "run", "go")).toMatchInlineSnapshot(`
      "Error: ROOT/repo is not in a git repository.
      Hint: Go into one, or pass --here to work in this folder itself.
      [exit 2]"
    `);
    world.git("init", "--quiet");
    expect(await refusal(world, "run", "go")).toMatchInlineSnapshot(`
      "Error: This repository has no commit yet, so there is nothing to branch from.
      Hint: Make a first commit, or pass --here to work in this folder itself.
      [exit 2]"
    `);

    world.commit({});
    writeFiles(world.root, { "old/git": "#!/bin/sh\necho git version 2.34.1\n" });
    chmodSync(join(world.root, "old/git"), 0o755);
    expect(await refusal(world, "run", "go", { env: { PATH: join(world.root, "old") } })).toMatchInlineSnapshot(`
      "Error: Git 2.34.1 is too old to merge without a checkout.
      Hint: Install git 2.38 or later, and put it first on PATH.
      [exit 1]"
    `);
    expect(await refusal(world, "run", "go", { env: { PATH: join(world.root, "none") } })).toMatchInlineSnapshot(`
      "Error: Git is not installed.
      Hint: Install git 2.38 or later.
      [exit 1]"
    `);
    await expectNothingMade(world);
  });

  test("when the user has a branch of that name", async () => {
    await using world = await createWorld();
    world.git("branch", "session/mine");
    expect(await refusal(world, "run", "go", "--name", "mine")).toMatchInlineSnapshot(`
      "Error: The repository already has a branch session/mine.
      Hint: Choose another name, or delete that branch.
      [exit 2]"
    `);
    expect(await world.json("list")).toEqual([]);
  });
});

test("a model that the provider does not know fails the run, and the session can go on with another", async () => {
  await using world = await createWorld();
  world.provider.reply(unknownModel());
  const failed = await world.json("run", "go", "--name", "s", "--model", "anthropic/claude-nonesuch", { exit: 1 });
  expect(failed).toMatchObject({
    status: "failed",
    session: { status: "failed" },
    error: { message: expect.stringContaining("claude-nonesuch") },
  });
  world.provider.reply(say("Here."));
  expect(await world.json("run", "again", "--continue", "--model", "openai/gpt-6-luna")).toMatchObject({
    text: "Here.",
  });
});

test("an unknown session or entry says where to look, and forks nothing", async () => {
  await using world = await createWorld();
  await world.begin("brave-otter", "go", write("a", "1\n"));
  await world.json("fork", "brave-otter", "--name", "brave-heron");
  expect(await refusal(world, "show", "nobody")).toMatchInlineSnapshot(`
    "Error: There is no session 'nobody'.
    Hint: List them with 'offshoot list --all'.
    [exit 2]"
  `);
  expect(await refusal(world, "show", "brave")).toMatchInlineSnapshot(`
    "Error: 'brave' could be brave-heron, brave-otter.
    Hint: Give more of the name.
    [exit 2]"
  `);
  expect(await refusal(world, "fork", "brave-o", "--at", 99)).toMatchInlineSnapshot(`
    "Error: brave-otter has no entry or label '99'; it has 4 entries.
    Hint: List them with 'offshoot show brave-otter'.
    [exit 2]"
  `);
  expect(await refusal(world, "fork", "brave-o", "--before", 2)).toMatchInlineSnapshot(`
    "Error: --before takes a user message, and entry 2 is not one.
    Hint: Name one of the prompts in 'offshoot show brave-otter', or cut at entry 1 instead.
    [exit 2]"
  `);
  expect(await refusal(world, "fork", "brave-o", "--name", "brave-heron")).toMatchInlineSnapshot(`
    "Error: There is already a session named brave-heron.
    Hint: Choose another name, or continue it: offshoot run --session brave-heron "…"
    [exit 2]"
  `);
  expect(await world.json("list")).toHaveLength(2);
});

test("with --json, every error is one value on stdout", async () => {
  await using world = await createWorld();
  const error = (code) => ({ error: { code, message: expect.any(String), hint: expect.any(String) } });
  expect(await world.json("show", "nobody", { exit: 2 })).toEqual(error("not_found"));
  expect(await world.json("frok", { exit: 2 })).toEqual(error("bad_input"));
  expect(await world.json("show", { exit: 2 })).toEqual(error("bad_input"));
  expect(await world.json({ exit: 2 })).toEqual(error("bad_input"));
});

test("resume with no session at all says so, and is no error", async () => {
  await using world = await createWorld();
  expect(await refusal(world, "resume")).toMatch(/^Nothing to resume: there is no session here.*\n\[exit 0\]$/);
  expect(await world.json("resume")).toBeNull();
});

test("a stack trace is printed only on request", async () => {
  await using world = await createWorld();
  expect((await world.offshoot("show", "nobody")).stderr).not.toContain("    at ");
  expect((await world.offshoot("show", "nobody", { env: { OFFSHOOT_DEBUG: "1" } })).stderr).toContain("    at ");
});

describe("the store", () => {
  test("is refused, and left alone, if a newer version wrote it", async () => {
    await using world = await createWorld();
    {
      await using store = await openStore({ home: world.home });
      await store.db.insertInto("migrations").values({ version: 999, name: "time travel" }).execute();
    }
    expect(await refusal(world, "run", "go")).toMatch(
      /^Error: A newer Offshoot wrote ROOT\/offshoot\/offshoot.db: .*999.*\nHint: Upgrade.*\n\[exit 1\]$/,
    );
    expect(world.git("for-each-ref", "refs/heads/session", "refs/offshoot")).toBe("");
  });

  test("is named when it is damaged, or cannot be made", async () => {
    await using world = await createWorld();
    writeFileSync(
      join(world.home, "offshoot.db"),
      "This is not a database, but it is long enough to look like one.".repeat(9),
    );
    expect(await refusal(world, "list")).toMatchInlineSnapshot(`
      "Error: Cannot use the store ROOT/offshoot/offshoot.db: file is not a database.
      Hint: Restore it from a backup, or move it away to start afresh. Sandboxes' folders are not affected.
      [exit 1]"
    `);
    expect(await refusal(world, "list", { env: { OFFSHOOT_HOME: join(world.repo, "a/b") } })).toMatchInlineSnapshot(`
      "Error: Cannot use ROOT/repo/a/b as Offshoot's home: ENOTDIR: not a directory, mkdir 'ROOT/repo/a/b'.
      Hint: Set OFFSHOOT_HOME to a folder that you can write to.
      [exit 1]"
    `);
    expect(
      await refusal(world, "list", { env: { OFFSHOOT_DATABASE_URL: "mysql://user:secret@db/x" } }),
    ).toMatchInlineSnapshot(`
      "Error: OFFSHOOT_DATABASE_URL is not a PostgreSQL URL.
      Hint: Write it as postgres://user:password@host/database, with any # / ? in the password percent-encoded. Or unset it to use SQLite.
      [exit 2]"
    `);
  });

  test("is in a folder that only its owner can enter", async () => {
    await using world = await createWorld();
    await world.json("list", { env: { OFFSHOOT_HOME: undefined } });
    expect(statSync(join(world.env.HOME, ".offshoot")).mode & 0o777).toBe(0o700);
  });
});
