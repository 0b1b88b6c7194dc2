// What Temporal costs beside the local engine on the same PostgreSQL, and how soon a dead machine's run goes on.
// Usage: node bench/temporal.mjs [TURNS] [SESSIONS]   (it starts both servers, so it needs `temporal` and `initdb`)
import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { z } from "zod";
import { bash, defineTool, open, startWorker } from "../dist/index.js";
import { workflowBundle } from "../dist/runs/engines/temporal/bundle.js";
import { sizeOf, startPostgres, startTemporal } from "../test/scale/servers.mjs";
import { messageText } from "./contenders/work.mjs";
import { bytes, median, ms, printTable, scratchFolder, verdict } from "./report.mjs";

/** Instant. Its prompt is JSON: a tool, its arguments, and for how many turns to call it, each with 1 KB of text. */
const model = {
  ...{ specificationVersion: "v3", provider: "bench", modelId: "instant", supportedUrls: {} },
  async doStream({ prompt }) {
    const { tool, args, turns } = JSON.parse(prompt.find(({ role }) => role === "user").content[0].text);
    const turn = prompt.filter(({ role }) => role === "assistant").length;
    const call = { type: "tool-call", toolCallId: `c${turn}`, toolName: tool, input: JSON.stringify(args) };
    const usage = { inputTokens: { total: 0 }, outputTokens: { total: 0 } };
    const parts = [{ type: "text-delta", id: "t", delta: messageText(turn) }, ...(turn < turns ? [call] : [])];
    return { stream: ReadableStream.from([...parts, { type: "finish", finishReason: { unified: "stop" }, usage }]) };
  },
};
const schema = z.object({ size: z.number() });
const say = defineTool({ name: "say", description: "Says so much.", schema, handler: ({ size }) => "x".repeat(size) });
const agents = [{ name: "bench", model, tools: [say, bash], contextWindow: 1e9 }];

if (process.argv[2] === "worker") {
  await startWorker({ agents, onNotice: console.error });
  process.on("disconnect", () => process.exit()).send("ready");
} else await measure(...process.argv.slice(2).map(Number));

async function measure(turns = 200, sessions = 100) {
  const { path: root, remove } = scratchFolder();
  const bundled = join(root, "bundled");
  const [postgres, temporal] = await Promise.all([startPostgres(), startTemporal(), workflowBundle(bundled)]);
  const local = {
    PATH: process.env.PATH,
    HOME: join(root, "user"),
    OFFSHOOT_DATABASE_URL: await postgres.createDatabase(),
  };
  const env = { ...local, OFFSHOOT_TEMPORAL_ADDRESS: temporal.address };
  const workers = [];
  async function addWorker() {
    const home = join(root, `worker-${workers.length}`);
    cpSync(bundled, home, { recursive: true });
    const worker = fork(new URL(import.meta.url), ["worker"], { env: { ...env, OFFSHOOT_HOME: home } });
    workers.push(Object.assign(worker, { home }));
    await once(worker, "message");
    return worker;
  }

  /** Gives the time that it took. */
  async function run(session, task) {
    const start = performance.now();
    const { status, error } = await session.prompt(JSON.stringify(task), { maxTurns: task.turns + 1 });
    if (status !== "completed") throw new Error(`The run ${status}: ${error?.message}`);
    return performance.now() - start;
  }
  const talk = (count, size = 1) => ({ tool: "say", args: { size }, turns: count });
  async function perTurn(offshoot) {
    const samples = [];
    for (let round = 0; round < 3; round++)
      samples.push(await run(await offshoot.createSession({ agent: "bench" }), talk(turns)));
    return median(samples) / turns;
  }

  const here = await open({ home: join(root, "local"), env: local, agents });
  const sender = await open({ home: join(root, "sender"), env, agents });
  try {
    const hereMs = await perTurn(here);
    await addWorker();
    const thereMs = await perTurn(sender);
    const rows = [
      ["A turn on the local engine", ms(hereMs), ""],
      ["A turn on Temporal", ms(thereMs), verdict(thereMs, 10 * hereMs, "10× the local engine")],
      ["A run of one reply on Temporal", ms(await run(await sender.createSession({ agent: "bench" }), talk(0))), ""],
    ];

    async function historyRow(size) {
      const session = await sender.createSession({ agent: "bench" });
      await run(session, talk(turns, size));
      const history = sizeOf(await temporal.historiesOf(session.id));
      const [events, each] = [history.events / turns, history.bytes / turns];
      const target = verdict(Math.max(events, each / 200), 1, "1 event and 200 B");
      return [`History a turn, with results of ${bytes(size)}`, `${events.toFixed(2)} events, ${bytes(each)}`, target];
    }
    const before = await written(postgres);
    rows.push(await historyRow(1000));
    const after = await written(postgres);
    const grown = (name) => (after[name] - before[name]) / turns;
    rows.push(await historyRow(400_000));
    rows.push([
      "PostgreSQL a turn of 2 KB",
      `${grown("commits").toFixed(1)} transactions that write or notify, ${bytes(grown("log"))} of WAL, ${bytes(grown("size"))} kept`,
      "",
    ]);

    await addWorker();
    const many = [];
    for (let index = 0; index < sessions; index++) many.push(await sender.createSession({ agent: "bench" }));
    const [start, each] = [performance.now(), Math.ceil(turns / 5)];
    await Promise.all(many.map((session) => run(session, talk(each))));
    const rate = (sessions * each * 1000) / (performance.now() - start);
    rows.push([`${sessions} sessions of ${each} turns on two workers`, `${Math.round(rate)} turns a second`, ""]);

    // To the servers, a machine that has died is a process that is frozen: its connections stay open, and say nothing.
    for (const [signal, what] of [
      ["SIGKILL", "A worker is killed in a tool"],
      ["SIGSTOP", "A machine dies in a tool"],
    ]) {
      const took = await timeDeath(signal);
      rows.push([`${what}, until another has run the next`, ms(took), verdict(took, 30_000, "30 s")]);
      if (signal === "SIGKILL") await addWorker();
    }
    printTable(["Work", "Measured", "Target"], rows);
  } finally {
    for (const worker of workers) worker.kill("SIGKILL");
    await Promise.all([here.close(), sender.close()]);
    await Promise.all([postgres.close(), temporal.close()]);
    remove();
  }

  /** The first call says where it runs and hangs. The second needs the folder, on whichever machine is left. */
  async function timeDeath(signal) {
    const [repo, marker] = [join(root, `repo-${signal}`), join(root, `marker-${signal}`)];
    mkdirSync(repo);
    writeFileSync(join(repo, "a"), "1\n");
    const identity = ["-c", "user.name=Bench", "-c", "user.email=bench@localhost"];
    for (const args of [["init"], ["add", "a"], [...identity, "commit", "-m", "First"]])
      execFileSync("git", args, { cwd: repo, env: local, stdio: "ignore" });
    const command = `if [ -e ${marker} ]; then cat a; else pwd > ${marker}.new; mv ${marker}.new ${marker}; sleep 600; fi`;
    const session = await sender.createSession({ agent: "bench", repo });
    const running = run(session, { tool: "bash", args: { command }, turns: 2 });
    const tooSoon = running.then(() => existsSync(marker) || Promise.reject(new Error("The tool left no marker.")));
    while (!existsSync(marker)) await Promise.race([sleep(20), tooSoon]);
    const doomed = workers.find(({ home }) => readFileSync(marker, "utf8").startsWith(`${home}/`));
    const start = performance.now();
    doomed.kill(signal);
    rmSync(doomed.home, { recursive: true, force: true, maxRetries: 5 });
    await running;
    const took = performance.now() - start;
    const results = (await session.entries()).filter(({ kind }) => kind === "tool_result").map(({ status }) => status);
    if (results.join() !== "interrupted,ok") throw new Error(`Its calls came to ${results}.`);
    return took;
  }
}

/** Only a transaction that writes takes an id, so the next id counts those. */
async function written(postgres) {
  const [row] = await postgres.query(`
    select pg_snapshot_xmax(pg_current_snapshot())::text::float8 as commits, (pg_current_wal_lsn() - '0/0')::float8 as log,
      (select sum(pg_database_size(oid)) from pg_database)::float8 as size`);
  return row;
}
