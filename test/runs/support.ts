import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect } from "vitest";
import { openRuntime } from "../../src/app/open-runtime.ts";
import { openSandbox } from "../../src/sandbox/checkpoints/sandbox.ts";
import { findSession } from "../../src/sessions/find.ts";
import { showSession } from "../../src/sessions/history/read.ts";
import { createSession } from "../../src/sessions/lifecycle/create.ts";
import { readInbox } from "../../src/store/conversation/inbox.ts";
import { viewSession } from "../../src/views/session.ts";
import { runInput } from "../support/runs.ts";
import { createWorld, textAt, until, writeFiles } from "../support/world.ts";

/** A world with a runtime in this process too, which sets things up and looks at them without the cost of a start. */
export async function createRunWorld(options = {}) {
  const world = await createWorld(options);
  const open = () => openRuntime({ env: world.env, cwd: world.repo });
  const runtime = await open();
  const session = (name = "s") => findSession(runtime, name);
  const folder = async (name = "s") => (await openSandbox(runtime, (await session(name)).sandboxId)).folder;
  const inbox = async (name = "s") => readInbox(runtime.store.db, (await session(name)).id);
  const entries = async (name = "s") => (await showSession(runtime, await session(name))).entries;
  return {
    ...world,
    ...{ open, runtime, session, folder, inbox, entries },
    status: async (name = "s") => (await viewSession(runtime, await session(name))).status,
    /** Each entry's kind, or its status where it has one. */
    outline: async (name = "s") => (await entries(name)).map(({ kind, status }) => status ?? kind),
    untilQueued: (count) => until(async () => (await inbox()).length === count, `${count} rows in the inbox`),

    /** Waits until a command of the session has written this file, and gives the session's folder. */
    async untilWritten(path, name = "s") {
      await until(() => session(name).catch(() => undefined), `session ${name}`);
      const place = await folder(name);
      await until(() => textAt(place, path), path);
      return place;
    },

    /** The first run of the session `s`, in this process. */
    async first(text, choices = {}) {
      const { session, row } = await createSession(runtime, { name: "s", ...choices, prompt: { text, ...choices } });
      return runtime.runs.attach(session, row).result;
    },

    /** Its next run. */
    async next(text, choices = {}) {
      const record = await session();
      return runInput(runtime, record, { text, ...choices });
    },

    agent: (name, yaml) => writeFiles(join(world.home, "agents"), { [`${name}.yaml`]: `name: ${name}\n${yaml}\n` }),

    async expectNothingLeft() {
      const { db, leases } = runtime.store;
      expect(await db.selectFrom("intents").selectAll().execute()).toEqual([]);
      expect(await db.selectFrom("inbox").selectAll().execute()).toEqual([]);
      expect(await leases.live()).toEqual([]);
    },

    async [Symbol.asyncDispose]() {
      await runtime[Symbol.asyncDispose]();
      await world[Symbol.asyncDispose]();
    },
  };
}

/** A command that never ends by itself, and can be found among the machine's processes, confined or not. */
export function endless() {
  const command = `sleep 600.${process.hrtime.bigint()}${process.pid}`;
  const isAlive = () => execFileSync("ps", ["-A", "-o", "args="], { encoding: "utf8" }).split("\n").includes(command);
  return { command, isAlive };
}

/** Holds a reply back until the test opens it. */
export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** All that the user's side said in a request, but for results. */
export const userTexts = (request) => request.messages.flatMap(({ role, texts }) => (role === "user" ? texts : []));

export const isSummaryRequest = (request) => request.system.startsWith("You summarize");
