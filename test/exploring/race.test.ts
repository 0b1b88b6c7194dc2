import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { call, hang, say, unknownModel } from "../support/provider/index.ts";
import { serve, serveInProcess } from "../support/server.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { bash, createWorld, textAt, until, write, writeFiles } from "../support/world.ts";

/** Each model makes its replies in turn, and then says that it is done. Models are `chat/NAME`. */
function script({ provider }, replies) {
  provider.respond(({ model }) => replies[model].shift() ?? say(`${model} is done.`));
  return Object.keys(replies).map((name) => ({ model: `chat/${name}` }));
}
const flagsOf = (entrants) => entrants.flatMap(({ model }) => ["--model", model]);
const summary = ({ entrants }) => entrants.map(({ session, status, passed }) => [session.name, status, passed]);
const folders = ({ home }) => readdirSync(join(home, "sandboxes")).map((name) => name.replace(/-\w+$/, ""));
const check = "grep -q good a";

test("of one that passes, one that fails and one that hangs, the first wins and is merged", async () => {
  await using world = await createWorld();
  writeFiles(world.home, { "agents/failer.yaml": "name: failer\nmodel: chat/fails\n" });
  script(world, { hangs: [hang()], fails: [write("a", "bad\n")], passes: [write("a", "good\n")] });
  const entrants = ["--model", "chat/hangs", "--agent", "failer", "--model", "chat/passes"];
  const noisy = `touch report; echo checked; ${check}`;
  const racing = world.start("race", "Mend a", "--name", "r", ...entrants, "--check", noisy, "--merge");
  // The others have their verdicts while it still hangs.
  await until(
    () => racing.stderr.includes("r-3: done, check passed") && racing.stderr.includes("r-2: done, check failed (1)"),
  );
  await using offshoot = await open({ env: world.env });
  await expect(offshoot.resumeRace("r")).rejects.toThrow(`The race r is running, in process ${racing.pid}`);
  await (await offshoot.getSession("r-1")).stop();

  const { code, stdout } = await racing.done;
  expect(stdout.replace(/\d+s +/g, "").replace(/as \w+:/, "as COMMIT:")).toMatchInlineSnapshot(`
    "ENTRANT  STATE    CHECK       DIFF             TIME  COST  MODEL
    r-1      stopped  -           no change        -     chat/hangs
    r-2      done     failed (1)  +1 -1 in 1 file  -     failer on chat/fails
    r-3 ★    done     passed      +1 -1 in 1 file  -     chat/passes

    r-2: checked

    r-3 wins, with the smallest diff that passes.
    Merged r-3 into main, as COMMIT:
      a
    "
  `);
  expect(code).toBe(0);
  // What the check left behind is not merged.
  expect([textAt(world.repo, "a"), existsSync(join(world.repo, "report"))]).toEqual(["good\n", false]);
  expect(folders(world)).toEqual(["r-3"]);
  expect(textAt(await (await offshoot.getSession("r-2")).path(), "a")).toBe("bad\n");
});

test("a run or a check that passes the time limit is stopped, and a race with no winner exits with 1", async () => {
  await using world = await createWorld();
  const entrants = script(world, { silent: [hang()], busy: [bash("sleep 600")], checked: [write("a", "good\n")] });
  const flags = ["--name", "r", ...flagsOf(entrants), "--check", "sleep 600", "--timeout", "1.5", "--merge"];
  const race = await world.json("race", "Mend a", ...flags, { exit: 1 });
  expect(race.winner).toBe(null);
  for (const entrant of race.entrants)
    expect(entrant).toMatchObject({ passed: false, timedOut: true, session: { status: "idle" } });
  expect([race.entrants.length, textAt(world.repo, "a")]).toEqual([3, "0\n"]);
});

test("entrants fork from an entry, and the smallest change of their own that passes wins", async () => {
  await using world = await createWorld({ files: { a: "0\n", ".gitignore": "deps\n" } });
  writeFiles(world.home, { "config.yaml": `check: test -e deps && test -e early && ! test -e late\n` });
  await using offshoot = await open({ env: world.env });
  const source = await offshoot.createSession({ repo: world.repo });
  world.provider.reply(bash("seq 50 > early; touch deps"), write("late", "marker-late"), say("Done."));
  await source.prompt("First");

  const entrants = script(world, {
    idle: [],
    large: [write("b", "1\n2\n3\n")],
    small: [write("b", "1\n")],
    broken: [unknownModel()],
    asks: [call("ask", { question: "Which?" })],
    endless: [write("b", ""), write("c", ""), write("d", "")],
  });
  const seen = new Set();
  const onProgress = (race) => race.entrants.map(({ status }) => seen.add(status));
  const race = await offshoot.race("Second", { from: source, at: 3, entrants, name: "r", maxTurns: 2, onProgress });
  expect(summary(race)).toEqual([
    ["r-1", "completed", true],
    ["r-2", "completed", true],
    ["r-3", "completed", true],
    ["r-4", "failed", false],
    ["r-5", "stopped", false],
    ["r-6", "max_turns", false],
  ]);
  expect(race.winner).toBe(race.entrants[2].session.id);
  expect(race.entrants[2]).toMatchObject({ diff: { files: 1, additions: 1, deletions: 0 }, text: "small is done." });
  expect([race.entrants[3].error.code, race.entrants[4].question]).toEqual(["model_failed", "Which?"]);
  for (const { session } of race.entrants) expect(session.forkedFrom).toEqual({ sessionId: source.id, seq: 3 });
  for (const { body } of world.provider.requests.slice(3)) {
    expect(JSON.stringify(body)).toMatch(/First.*seq 50.*Second/);
    expect(JSON.stringify(body)).not.toContain("marker-late");
  }
  expect([...seen]).toEqual(expect.arrayContaining(["running", "completed"]));
  expect([(await source.entries()).length, textAt(world.repo, "b")]).toEqual([6, undefined]);

  // Nothing wins by changing nothing.
  script(world, { idle: [] });
  const idle = await offshoot.race("Third", { from: source, at: 3, entrants: [entrants[0]], count: 2 });
  expect([idle.winner, idle.entrants.map(({ passed }) => passed)]).toEqual([null, [true, true]]);
});

test("a race that is killed in a run is finished by resume, which repeats nothing", async () => {
  await using world = await createWorld();
  const tally = join(world.root, "tally");
  const entrants = script(world, {
    quick: [write("a", "good\nand long\n")],
    slow: [bash(`echo slow >> ${tally}; sleep 600`), write("a", "good\n")],
  });
  const racing = world.start(
    "race",
    "Mend a",
    "--name",
    "r",
    ...flagsOf(entrants),
    "--check",
    `echo check >> ${tally}; ${check}`,
  );
  await until(() => racing.stderr.includes("r-1: done") && textAt(tally).includes("slow"));
  await racing.kill();

  const { error } = await world.json("resume", { env: { CHAT_BASE_URL: "" }, exit: 2 });
  expect(error.code).toBe("model_unavailable");
  const race = await world.json("resume");
  expect(summary(race)).toEqual([
    ["r-1", "completed", true],
    ["r-2", "completed", true],
  ]);
  expect(race.winner).toBe(race.entrants[1].session.id);
  expect(textAt(tally).split("\n").sort()).toEqual(["", "check", "check", "slow"]);
  expect(world.provider.requests.at(-2).results.at(-1).text).toContain("interrupted");
});

test.each(["entrant_ran", "entrant_checked", "race_merged"])("a crash at %s costs nothing", async (point) => {
  await using world = await createWorld();
  const entrants = script(world, { one: [write("a", "good\nand long\n")], two: [write("a", "good\n")] });
  const flags = ["--name", "r", ...flagsOf(entrants), "--check", `mkdir once && touch once/x && ${check}`, "--merge"];
  const { signal } = await world.offshoot("race", "Mend a", ...flags, { env: { OFFSHOOT_CRASH_AT: point } });
  expect(signal).toBe("SIGKILL");
  await using offshoot = await open({ env: world.env });
  expect(await offshoot.listRaces()).toMatchObject([{ name: "r", status: "interrupted" }]);

  // A reply that was on its way is lost with the process, so each model answers by what it is sent.
  const content = { one: "good\nand long\n", two: "good\n" };
  world.provider.respond(({ model, text }) =>
    text.includes("Replaced a") ? say("Done.") : write("a", content[model]),
  );
  const race = await offshoot.resumeRace("r");
  expect(summary(race)).toEqual([
    ["r-1", "completed", true],
    ["r-2", "completed", true],
  ]);
  expect(race.merged.sessionId).toBe(race.entrants[1].session.id);
  expect([world.git("ls-files"), textAt(world.repo, "a"), world.git("rev-list", "--count", "main")]).toEqual([
    "a",
    "good\n",
    "2",
  ]);
});

test("calling a race off stops its entrants and merges nothing, and a conflict leaves the winner unmerged", async () => {
  await using world = await createWorld();
  await using offshoot = await open({ env: world.env });
  const options = { repo: world.repo, check, merge: true };
  const stop = new AbortController();
  const stopped = await offshoot.race("Mend a", {
    ...{ ...options, signal: stop.signal, entrants: script(world, { quick: [write("a", "good\n")], hangs: [hang()] }) },
    onProgress: ({ entrants }) => entrants[0].passed && stop.abort(),
  });
  expect(stopped).toMatchObject({
    status: "stopped",
    entrants: [{ passed: true }, { status: "stopped", timedOut: false }],
  });
  expect(textAt(world.repo, "a")).toBe("0\n");

  world.provider.reply(() => world.commit({ a: "theirs\n" }) ?? write("a", "good\n"), say("Done."));
  const conflicting = await offshoot.race("Mend a", options);
  expect(conflicting).toMatchObject({
    status: "completed",
    winner: expect.any(String),
    mergeError: { code: "conflict" },
  });
  expect(textAt(world.repo, "a")).toBe("theirs\n");
});

test("bad input is refused before any session is made", async () => {
  await using world = await createWorld();
  await using offshoot = await open({ env: world.env });
  await offshoot.createSession({ repo: world.repo, name: "taken-2" });
  const bare = await offshoot.createSession({ name: "bare" });
  const refusals = [
    [{ check: undefined }, "There is no command to check the work with"],
    [{ entrants: [{}, { model: "nobody/none" }] }, "unknown provider"],
    [{ entrants: [{}, { agent: "nobody" }] }, "nobody"],
    [{ count: 33 }, "from 1 to 32 entrants"],
    [{ count: 1.5 }, "from 1 to 32 entrants"],
    [{ timeoutSeconds: 0 }, "time limit"],
    [{ name: "taken", count: 2 }, "already a session named taken-2"],
    [{ name: "a b" }, "cannot be a session's name"],
    [{ at: 1 }, "name an entry of a session"],
    [{ repo: undefined }, "one place to start from"],
    [{ repo: undefined, from: "taken-2", at: 9 }, "has no entry"],
    [{ repo: undefined, from: bare }, "bare has no files"],
    [{ repo: world.root }, "not in a git repository"],
  ];
  for (const [options, message] of refusals)
    await expect(offshoot.race("Go", { repo: world.repo, check, ...options }), message).rejects.toThrow(message);
  await expect(offshoot.race(" ", { repo: world.repo, check })).rejects.toThrow("The prompt is empty");
  expect([(await offshoot.listSessions()).length, await offshoot.listRaces()]).toEqual([2, []]);
});

test("a server finishes the race of one that died, and lands the one entrant that is picked", async () => {
  await using world = await createWorld();
  const entrants = script(world, { long: [write("a", "good\nand long\n")], short: [write("a", "good\n")] });
  const body = { prompt: "Mend a", workspace: world.repo, entrants, check, name: "r" };
  const dying = await serve(world, { env: { OFFSHOOT_CRASH_AT: "race_stored" } });
  await expect(dying.client.races.create(body)).rejects.toThrow();
  await dying.process.done;

  await using server = await serveInProcess(world);
  const { races } = server.client;
  const race = await until(async () => (await races.list()).data.find(({ status }) => status === "completed"));
  const [long, short] = race.entrants.map(({ session }) => session.id);
  expect(race).toMatchObject({ winner: short, entrants: [{ check: { exit_code: 0 } }, { passed: true }] });
  expect((await races.list({ session_id: long })).data).toMatchObject([{ id: race.id }]);

  expect((await races.merge("r", { session_id: long })).merged).toMatchObject({ session_id: long, files: ["a"] });
  const status = async (path, given) => (await server.request("POST", path, given)).status;
  expect(await status("/v1/races/r/merge", { session_id: short })).toBe(409);
  expect(await status("/v1/races/r/merge", { session_id: "nobody" })).toBe(400);
  expect(await status("/v1/races/nobody/resume")).toBe(404);
  for (const bad of [
    { workspace: undefined },
    { session_id: long },
    { count: 0 },
    { name: "r" },
    { check: 1 },
    { entrants: [{ agent_id: "nobody" }] },
  ])
    expect(await status("/v1/races", { ...body, name: "other", ...bad }), JSON.stringify(bad)).toBe(400);
  expect(textAt(world.repo, "a")).toBe("good\nand long\n");
});

test("what a person does to an entrant is neither lost by its check nor merged unchecked", async () => {
  await using world = await createWorld();
  await using offshoot = await open({ env: world.env });
  async function crashed(name, point, ...more) {
    const flags = ["--name", name, ...flagsOf(script(world, { one: [write("a", "good\n")] })), "--check", check];
    await world.offshoot("race", "Mend a", ...flags, ...more, { env: { OFFSHOOT_CRASH_AT: point } });
    const entrant = await offshoot.getSession(`${name}-1`);
    writeFiles(await entrant.path(), { hand: "by hand\n" });
    return entrant;
  }

  const edited = await crashed("r", "entrant_checked");
  await offshoot.resumeRace("r");
  const [kept] = await edited.entries({ last: 1 });
  expect(kept.changed).toEqual(["hand"]);
  expect(textAt(await (await edited.fork({ at: kept.seq })).path(), "hand")).toBe("by hand\n");

  const { commit } = await (await crashed("c", "entrant_checked")).commit();
  await offshoot.resumeRace("c");
  expect(world.git("rev-parse", "session/c-1")).toBe(commit);

  await crashed("m", "race_run", "--merge");
  const { mergeError } = await offshoot.resumeRace("m");
  expect(mergeError.message).toBe("m-1 has changed since it was reviewed or checked, in hand. Nothing was changed.");
  expect(textAt(world.repo, "a")).toBe("0\n");
});

test("a binary file is no small change, and a stop ends a check", async () => {
  await using world = await createWorld();
  await using offshoot = await open({ env: world.env });
  const entrants = script(world, {
    binary: [bash("head -c 9 /dev/zero > blob")],
    text: [write("b", "1\n2\n")],
    slow: [bash("mv $(git ls-files | head -1) slow")],
  });
  const begun = join(world.root, "begun");
  const slowly = `test ! -f slow || { touch ${begun}; sleep 600; }`;
  const racing = offshoot.race("Go", { repo: world.repo, name: "r", entrants, check: slowly });
  await until(() => existsSync(begun));
  await (await offshoot.getSession("r-3")).stop();
  const race = await racing;
  expect(race.entrants.map(({ passed, diff }) => [passed, diff.binaries])).toEqual([
    [true, 1],
    [true, undefined],
    [false, undefined],
  ]);
  expect(race.entrants[2].diff, "a rename is one file").toEqual({ files: 1, additions: 0, deletions: 0 });
  expect(race.winner).toBe(race.entrants[1].session.id);
});

test.each(dialects)("on %s, an entrant wins only as it was checked, and only one is ever merged", async (dialect) => {
  await using database = await createDatabase(dialect);
  await using world = await createWorld({ env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl } });
  await using offshoot = await open({ env: world.env });
  await using server = await serveInProcess(world);
  const { races, sessions } = server.client;
  const entrants = script(world, { short: [write("b", "1\n")], long: [write("c", "1\n2\n")] });
  await offshoot.race("Go", { repo: world.repo, name: "r", entrants, check: "true" });
  const [short, long] = await Promise.all(["r-1", "r-2"].map((name) => offshoot.getSession(name)));
  const standing = async () => {
    const { winner, entrants } = await races.get("r");
    return [winner, ...entrants.map(({ changed_since_check }) => changed_since_check)];
  };

  await short.commit();
  expect(await standing()).toEqual([short.id, false, false]);
  writeFiles(await short.path(), { b: "unchecked\n" });
  expect(await standing()).toEqual([long.id, true, false]);
  await expect(races.merge("r", { session_id: short.id })).rejects.toThrow("has changed since");
  writeFiles(await short.path(), { b: "1\n" });
  expect(await standing()).toEqual([short.id, false, false]);

  const outcomes = await Promise.allSettled([short, long].map(({ id }) => sessions.merge(id)));
  expect(outcomes.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
  const [[first, file], [second]] =
    outcomes[0].status === "fulfilled" ? [[short, "b"], [long]] : [[long, "c"], [short]];
  writeFiles(await first.path(), { later: "1\n" });
  expect(await standing()).toEqual([short.id, false, false]);
  expect((await races.get("r")).merged).toEqual({
    ...{ session_id: first.id, into: "main", files: [file] },
    commit: world.git("rev-parse", "main"),
  });
  await expect(second.merge()).rejects.toThrow("has been merged already");
  await (await second.fork()).merge();
  expect(world.git("ls-files")).toBe("a\nb\nc");
});
