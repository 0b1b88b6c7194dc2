// A real PostgreSQL and a real Temporal, on loopback and in temporary folders, that can be restarted. The benchmark uses them too.
import { execFile, spawn } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { Client, Connection } from "@temporalio/client";
import pg from "pg";

const run = promisify(execFile);
const debian = "/usr/lib/postgresql";
const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => b - a) : [];
const folders = [...(process.env.PATH ?? "").split(delimiter), ...versions.map((each) => join(debian, each, "bin"))];
const find = (program) => folders.map((folder) => join(folder, program)).find(existsSync);

export const hasPostgres = Boolean(find("initdb"));
export const hasTemporal = Boolean(find("temporal"));

/** From below those that the system hands out, or another test could be given it while our server is restarting. */
async function freePort() {
  for (;;) {
    const port = randomInt(20_000, 32_000);
    const server = createServer().listen(port, "127.0.0.1");
    if (!(await once(server, "listening").catch(() => false))) continue;
    await once(server.close(), "close");
    return port;
  }
}

/** A program that can be stopped and started again, and is ready once `probe` resolves. */
async function serve({ program, args, options, probe, stopSignal, folder }) {
  let child;
  const end = () => child?.kill(stopSignal);
  const server = {
    async start() {
      child = spawn(program, args, { ...options, cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
      let said = "";
      child.stderr.on("data", (text) => {
        said = (said + text).slice(-2000);
      });
      while (
        !(await probe().then(
          () => true,
          () => false,
        ))
      ) {
        if (child.exitCode !== null) throw new Error(`${program} did not start: ${said}`);
        await sleep(100);
      }
    },
    /** Abruptly, as in a crash. */
    async stop() {
      if (child.exitCode === null && child.signalCode === null) await Promise.all([once(child, "exit"), end()]);
    },
    async close() {
      await server.stop();
      process.off("exit", end);
      rmSync(folder, { recursive: true, force: true });
    },
  };
  process.on("exit", end);
  await server.start();
  return server;
}

export async function startPostgres() {
  const [folder, port] = [mkdtempSync(join(tmpdir(), "offshoot-postgres-")), await freePort()];
  // It will not run as root.
  const id = async (flag) => Number((await run("id", [flag, "nobody"])).stdout);
  const options = process.getuid() === 0 ? { uid: await id("-u"), gid: await id("-g") } : {};
  if (options.uid) chownSync(folder, options.uid, options.gid);
  const setUp = ["--pgdata", folder, "--username", "offshoot", "--auth", "trust", "--encoding", "UTF8", "--no-sync"];
  await run(find("initdb"), setUp, { ...options, cwd: folder, env: { LC_ALL: "C.UTF-8" } });

  const urlOf = (database) => `postgres://offshoot@127.0.0.1:${port}/${database}`;
  async function query(statement, database = "postgres") {
    const client = new pg.Client(urlOf(database)).on("error", () => {});
    await client.connect();
    return (await client.query(statement).finally(() => client.end())).rows;
  }
  const server = await serve({
    ...{
      program: find("postgres"),
      options: { ...options, env: { LC_ALL: "C.UTF-8" } },
      folder,
      stopSignal: "SIGQUIT",
    },
    args: ["-D", folder, "-p", String(port), "-c", "listen_addresses=127.0.0.1", "-c", "unix_socket_directories="],
    probe: () => query("select 1"),
  });
  let databases = 0;
  return {
    ...server,
    query,
    async createDatabase() {
      const name = `store${++databases}`;
      await query(`create database ${name}`);
      return urlOf(name);
    },
  };
}

/** `settings` are those of the server's dynamic config. */
export async function startTemporal(settings = {}) {
  const [folder, port] = [mkdtempSync(join(tmpdir(), "offshoot-temporal-")), await freePort()];
  const address = `127.0.0.1:${port}`;
  const channelArgs = { "grpc.initial_reconnect_backoff_ms": 100, "grpc.max_reconnect_backoff_ms": 200 };
  const connection = Connection.lazy({ address, channelArgs, interceptors: [] });
  const client = new Client({ connection });
  const server = await serve({
    ...{ program: find("temporal"), options: { env: { HOME: folder } }, folder, stopSignal: "SIGKILL" },
    args: [
      ...["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", String(port), "--log-level", "error"],
      ...["--db-filename", join(folder, "temporal.db"), "--sqlite-pragma", "journal_mode=wal"],
      ...Object.entries(settings).flatMap(([key, value]) => ["--dynamic-config-value", `${key}=${value}`]),
    ],
    probe: () => connection.workflowService.describeNamespace({ namespace: "default" }),
  });
  return {
    ...server,
    address,
    client,
    workflowOf: (sessionId) => client.workflow.getHandle(`offshoot-${sessionId}`),

    /** Those of a session's latest workflow, once it has ended: one, and another for each time that it continued as new. */
    async historiesOf(sessionId) {
      await client.workflow
        .getHandle(`offshoot-${sessionId}`)
        .result()
        .catch(() => {});
      const histories = [];
      let runId;
      do {
        histories.unshift(await client.workflow.getHandle(`offshoot-${sessionId}`, runId).fetchHistory());
        runId = histories[0].events[0].workflowExecutionStartedEventAttributes.continuedExecutionRunId;
      } while (runId);
      return histories;
    },

    async close() {
      await connection.close();
      await server.close();
    },
  };
}

/** As the server counts them against its limits. */
export const sizeOf = (histories) => ({
  events: histories.reduce((sum, { events }) => sum + events.length, 0),
  bytes: histories
    .flatMap(({ events }) => events)
    .reduce((sum, event) => sum + event.constructor.encode(event).finish().length, 0),
});
