import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { calls, say } from "../support/provider/index.ts";
import { bash, createWorld, textAt, until, write, writeFiles } from "../support/world.ts";

const scratch = ({ home }) => (existsSync(join(home, "scratch")) ? readdirSync(join(home, "scratch")) : []);

async function sessionOf(world, offshoot, ...replies) {
  const session = await offshoot.createSession({ repo: world.repo, name: "s" });
  world.provider.reply(...replies, say("Done."));
  await session.prompt("Work");
  return session;
}

test("100 steps are searched in 9 checks, with each step's own ignored files, and the session is untouched", async () => {
  await using world = await createWorld({
    files: { n: "0\n", ".gitignore": "deps/\n", ".worktreeinclude": "deps/\n" },
  });
  writeFiles(world.repo, { "deps/limit": "63" });
  await using offshoot = await open({ env: world.env });
  const session = await sessionOf(
    world,
    offshoot,
    calls(...Array.from({ length: 100 }, (_, i) => write("n", `${i + 1}\n`))),
  );
  const folder = await session.path();
  // No step had this limit, so a search that used it would blame the wrong one.
  writeFiles(folder, { "deps/limit": "10" });
  const state = async () => [
    await session.entries(),
    await session.info(),
    readdirSync(folder),
    world.git("for-each-ref"),
  ];
  const before = await state();

  const tally = join(world.root, "tally");
  // `mkdir` would fail if what one check leaves were there for the next.
  const check = `pwd >> ${tally}; mkdir out && touch out/x && test $(cat n) -lt $(cat deps/limit)`;
  const { entry, diff } = await world.json("bisect", "s", "--check", check);
  expect(entry).toMatchObject({ seq: 65, kind: "tool_result", changed: ["n"] });
  expect(diff.patch).toContain("-62\n+63\n");
  const places = textAt(tally).trimEnd().split("\n");
  expect(places.length).toBeLessThanOrEqual(9);
  expect(new Set(places).size).toBe(1);
  expect(places[0]).not.toBe(folder);
  expect([await state(), scratch(world), textAt(folder, "n")]).toEqual([before, [], "100\n"]);
  expect(textAt(folder, "deps/limit")).toBe("10");
});

test("it names the entry, shows its diff and output, and prints the fork for the moment before", async () => {
  await using world = await createWorld();
  writeFiles(world.home, { "config.yaml": "check: cat a; test -e a && ! grep -q bad a\n" });
  await using offshoot = await open({ env: world.env });
  const commit = bash("echo 1 > a; git commit -qam One");
  const session = await sessionOf(world, offshoot, commit, bash("ls"), write("a", "bad\n"), bash("rm a"));
  const { code, stdout, stderr } = await world.offshoot("bisect", "s");
  expect(`${stderr}${stdout.replace(/^index .*\n/m, "")}[exit ${code}]`).toMatchInlineSnapshot(`
    "At entry 1 the check passes.  up to 3 more checks
    At entry 9 the check fails.  up to 2 more checks
    At entry 3 the check passes.  up to 1 more check
    At entry 7 the check fails.

    The check first fails after entry 7 of s.

       6 ● write a
       7 ✓ write
           changed a

    diff --git a/a b/a
    --- a/a
    +++ b/a
    @@ -1 +1 @@
    -1
    +bad

    The check's output:
      bad

      offshoot fork s --at 6    try again from just before it
      offshoot rewind s --to 6  or take this session back there
    [exit 0]"
  `);
  expect(textAt(await (await session.fork({ at: 6 })).path(), "a")).toBe("1\n");
});

test("it finds the first and the last step, and says if the check fails at the start or passes at the end", async () => {
  await using world = await createWorld();
  await using offshoot = await open({ env: world.env });
  const session = await sessionOf(world, offshoot, write("first", ""), write("middle", ""), write("last", ""));
  const found = async (check, more) => {
    const { entry, outcome } = await session.bisect({ check, ...more });
    return entry?.changed[0] ?? outcome;
  };
  for (const name of ["first", "last"]) expect(await found(`! test -e ${name}`)).toBe(name);
  expect(await found("true")).toBe("passes_at_end");
  expect(await found("sleep 600", { timeoutSeconds: 0.05 })).toBe("fails_at_start");
  const failing = await world.json("bisect", "s", "--check", "echo no; false", { exit: 1 });
  expect(failing).toMatchObject({
    entry: null,
    message: expect.stringContaining("already fails"),
    checks: [{ output: "no\n" }],
  });

  // A fork has no folder, and its source's steps are its own.
  expect((await (await session.fork({ at: 5 })).bisect({ check: "! test -e middle" })).entry.seq).toBe(5);
  await expect(session.bisect()).rejects.toThrow("There is no command to check");
  const empty = await offshoot.createSession({ repo: world.repo });
  await expect(empty.bisect({ check: "true" })).rejects.toThrow("has no entries");
});

test("a search that is stopped leaves no scratch folder, and gc clears that of one which was killed", async () => {
  await using world = await createWorld();
  await using offshoot = await open({ env: world.env });
  const session = await sessionOf(world, offshoot, write("b", ""));
  const stop = new AbortController();
  const stopped = session.bisect({ check: `touch ${world.root}/begun; sleep 600`, signal: stop.signal });
  await until(() => existsSync(join(world.root, "begun")));
  await offshoot.gc();
  expect(scratch(world)).toHaveLength(1);
  stop.abort();
  await expect(stopped).rejects.toMatchObject({ code: "cancelled" });
  expect(scratch(world)).toEqual([]);

  await world.offshoot("bisect", "s", "--check", "true", { env: { OFFSHOOT_CRASH_AT: "bisect_checked" } });
  expect(scratch(world)).toHaveLength(1);
  await offshoot.gc();
  expect([scratch(world), world.git("branch", "--format=%(refname:short)")]).toEqual([[], "main\nsession/s"]);
});
