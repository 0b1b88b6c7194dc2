// Real processes share one store, and are killed at seeded moments. `npm run storm` makes it a thousand kills.
import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { scopeOf } from "../../src/app/scope.ts";
import { open } from "../../src/index.ts";
import { getEntry } from "../../src/store/conversation/threads.ts";
import { gitLocks } from "../files/disk.ts";
import { createWorld, until, writeFiles } from "../support/world.ts";
import { commandLane, mcpLane, serverLane } from "./lanes.ts";
import { createWork, digestIn, digestOf } from "./work.ts";

const wanted = Number(process.env.STORM_KILLS ?? 16);
const seed = Number(process.env.STORM_SEED ?? 1);
/** Then all is checked, and the lanes begin new sessions in the same store. */
const killsInRound = 50;

function seeded(start) {
  let state = (start * 2654435761) % 2147483647;
  return () => {
    state = (state * 48271) % 2147483647;
    return state / 2147483647;
  };
}

/** What was acknowledged, and what was killed. */
function createRecord() {
  const [entries, sessions, commands, kills] = [[], [], [], []];
  const adding = (list) => (item) => void (item && list.push(item));
  return {
    ...{ entries, sessions, commands, kills },
    ...{ entry: adding(entries), session: adding(sessions), command: adding(commands), kill: adding(kills) },
  };
}

async function rage(world, work, round, count) {
  const record = createRecord();
  const steps = await Promise.all(
    [commandLane, commandLane, serverLane, mcpLane].map((lane, index) =>
      lane({ world, work, record, random: seeded(seed * 10_000 + round * 10 + index + 1) }, `r${round}lane${index}`),
    ),
  );
  const lanes = steps.map(async (step) => {
    while (record.kills.length < count) await step();
  });
  for (const outcome of await Promise.allSettled(lanes)) if (outcome.reason) throw outcome.reason;
  return record;
}

const processesOf = (world) =>
  execFileSync("ps", ["-eww", "-o", "args"], { encoding: "utf8" })
    .split("\n")
    .filter((line) => line.includes(world.root));

/** Forks at each command that finished, and compares the fork's folder with what that command saw. */
async function checkRestores(session, entries) {
  const seen = entries.filter(({ status, text }) => status === "ok" && digestIn(text));
  for (const { seq, text } of seen) {
    const fork = await session.fork({ at: seq });
    expect(digestOf(await fork.path()), `${session.name} at ${seq}`).toBe(digestIn(text));
    await fork.remove({ force: true });
  }
  return seen.length;
}

async function checkAftermath(world, work, record) {
  await until(() => processesOf(world).length === 0, "the commands of killed processes to end");
  await using offshoot = await open({ env: world.env });
  const { db, leases } = scopeOf(offshoot).runtime.store;
  const sessions = await Promise.all((await offshoot.listSessions()).map(({ id }) => offshoot.getSession(id)));
  const commands = [];
  let restores = 0;
  for (const session of sessions) {
    await session.resume();
    await session.path(); // Taking its lock finishes what a kill left half done.
    expect((await session.info()).status, session.name).toMatch(/idle|failed/);
    const entries = await session.entries();
    for (const { error } of entries) if (error) expect(error.code, error.message).toBe("crash_loop");
    commands.push(...entries.flatMap(({ toolCalls = [] }) => toolCalls.map(({ input }) => JSON.parse(input).command)));

    // A fork inherits calls that were open at its cut, and its source's checkpoints.
    if ((await session.info()).forkedFrom) continue;
    const results = entries.filter(({ kind }) => kind === "tool_result");
    expect(results, session.name).toHaveLength(entries.flatMap(({ toolCalls = [] }) => toolCalls).length);
    restores += await checkRestores(session, entries);
  }

  expect((await offshoot.doctor({ verify: true })).filter(({ status }) => status === "error")).toEqual([]);
  for (const id of record.entries) expect(await getEntry(db, id), `entry ${id}`).toBeDefined();
  for (const name of record.sessions) await offshoot.getSession(name);
  expect(commands).toEqual(expect.arrayContaining(record.commands));
  expect(work.effects()).toEqual([...new Set(work.effects())]);
  expect(await db.selectFrom("inbox").selectAll().execute()).toEqual([]);
  expect(await db.selectFrom("intents").selectAll().execute()).toEqual([]);
  expect([await leases.live(), gitLocks(world), processesOf(world)]).toEqual([[], [], []]);
  expect(world.git("status", "--porcelain")).toBe("");
  world.git("fsck", "--connectivity-only");

  for (const session of sessions) await session.remove({ force: true });
  return restores;
}

test(`after ${wanted} kills nothing is lost, repeated, open or left over`, { timeout: wanted * 15_000 }, async () => {
  await using world = await createWorld({
    files: { a: "0\n", ".gitignore": "out\n.env\n" },
    env: { OFFSHOOT_OVERLAP: "on" },
  });
  // Then `.env` is kept in the database, and `out` in the home.
  writeFiles(world.home, { "config.yaml": "limits: {database: 2KiB}\n" });
  const work = createWork(world);
  const [kills, total] = [{}, { kills: 0, acknowledged: 0, restores: 0 }];
  for (let round = 0; total.kills < wanted; round++) {
    const record = await rage(world, work, round, Math.min(killsInRound, wanted - total.kills));
    total.restores += await checkAftermath(world, work, record);
    total.acknowledged += record.entries.length + record.commands.length;
    total.kills += record.kills.length;
    for (const kind of record.kills) kills[kind] = (kills[kind] ?? 0) + 1;
    if (process.env.STORM_KILLS) console.log(JSON.stringify({ ...total, effects: work.effects().length, of: kills }));
  }
  expect(Math.min(total.restores, work.effects().length)).toBeGreaterThan(0);
});
