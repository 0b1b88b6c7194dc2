// A world on PostgreSQL, with as many homes as a test likes. Each stands for a machine.
import { cpSync, renameSync } from "node:fs";
import { join } from "node:path";
import { scopeOf } from "../../src/app/scope.ts";
import { open, startWorker } from "../../src/index.ts";
import { createWorld, until, writeFiles } from "../support/world.ts";

/** `bundled` is a home whose workflow bundle saves each worker from making its own. */
export async function createCluster(env, { bundled = undefined, ...options } = {}) {
  const world = await createWorld({ ...options, env });
  const notices = [];
  const closing = [];
  const onNotice = (text) => notices.push(text);
  function homeOf(name) {
    const home = join(world.root, name);
    writeFiles(home, { "told-unconfined": "" });
    if (bundled) cpSync(bundled, home, { recursive: true });
    return home;
  }
  const kept = (each) => closing.push(each) && each;

  return {
    ...world,
    notices,
    homeOf,
    on: (name) => ({ env: { OFFSHOOT_HOME: homeOf(name) } }),

    async open(name, more = {}) {
      const offshoot = kept(await open({ home: homeOf(name), env: world.env, onNotice, ...more }));
      return Object.assign(offshoot, { runtime: scopeOf(offshoot).runtime });
    },

    startWorker: async (name, more = {}) =>
      kept(await startWorker({ home: homeOf(name), env: world.env, onNotice, graceSeconds: 0, ...more })),

    /** `offshoot worker`, once it takes runs. */
    async spawnWorker(name, ...flags) {
      const worker = world.start("worker", "--json", ...flags, { env: { OFFSHOOT_HOME: homeOf(name) } });
      const ended = worker.done.then(({ stdout, stderr }) => Promise.reject(new Error(stdout + stderr)));
      await Promise.race([until(() => worker.stdout.includes("runnerId")), ended]);
      return Object.assign(worker, JSON.parse(worker.stdout));
    },

    /** Gives the user's repository a remote, which has all that has been committed so far. */
    push() {
      world.git("clone", "--quiet", "--bare", ".", "../remote.git");
      world.git("remote", "add", "origin", "../remote.git");
      world.git("fetch", "--quiet", "origin");
    },

    /** Until it is disposed of, no home can reach the user's repository. */
    hideRepository() {
      renameSync(world.repo, `${world.repo}-hidden`);
      return { [Symbol.dispose]: () => renameSync(`${world.repo}-hidden`, world.repo) };
    },

    async [Symbol.asyncDispose]() {
      for (const each of closing.reverse()) await each.close();
      await world[Symbol.asyncDispose]();
    },
  };
}

export const changedIn = async (session) => (await session.diff()).files.map(({ path }) => path);

export const resultsOf = async (session) =>
  (await session.entries()).flatMap(({ kind, status }) => (kind === "tool_result" ? [status] : []));

/** Deltas that are sent before a process has begun to listen are lost. */
export async function untilListening(listener, sender) {
  let hasHeard = false;
  using _ = listener.runtime.store.changes.receive("hello", () => {
    hasHeard = true;
  });
  await until(() => sender.runtime.store.changes.send("hello", {}) || hasHeard);
}
