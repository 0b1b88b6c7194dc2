// A world with a server in this process, and shorthand for what most tests of tasks do.
import { join } from "node:path";
import { expect } from "vitest";
import { say } from "../support/provider/index.ts";
import { serveInProcess } from "../support/server.ts";
import { bash, createWorld, writeFiles } from "../support/world.ts";

/** Another repository beside the world's own. Gives its path. */
export function addRepository(world, name, files) {
  const cwd = join(world.root, name);
  writeFiles(cwd, files);
  for (const args of [
    ["init", "-q"],
    ["add", "-A"],
    ["commit", "-qm", "First"],
  ])
    world.git(...args, { cwd });
  return cwd;
}

/** Waits until a card fits, and gives it. It is read again only when the store's stream says so. */
export async function cardWhen({ tasks, changes }, id, fits) {
  for await (const _ of changes()) {
    // Twice: a run may end between the reading of a card and that of its sessions.
    const task = fits(await tasks.get(id)) && (await tasks.get(id));
    if (task && fits(task)) return task;
  }
}

export const isIn = (step) => (task) => task.workflow_step_id === step;

/** Waits until no agent is at work on the task or due to start. */
export const atRest = (client, id) =>
  cardWhen(client, id, ({ state, start_pending, blocked }) => state !== "running" && (!start_pending || blocked));

export async function createBoard(options) {
  const world = await createWorld(options);
  const server = await serveInProcess(world);
  const { client } = server;
  const { tasks } = client;
  const entryFor = async (path, more = {}) => ({ repository_id: (await client.repositories.add(path)).id, ...more });
  return {
    ...{ world, server, client, tasks, entryFor, provider: world.provider },
    atRest: (id) => atRest(client, id),

    /** A task on the world's repository, unless `fields` names others. */
    add: async (title, fields = {}) =>
      tasks.create({ title, repositories: fields.repositories ?? [await entryFor(world.repo)], ...fields }),

    /** A new session's run, in which each call must succeed. A string is a command. Gives the session. */
    async work(task, prompt, ...steps) {
      const replies = steps.map((step) => (typeof step === "string" ? bash(`set -e; ${step}`) : step));
      world.provider.reply(...replies, say(`Done: ${prompt}`));
      const session = await tasks.startSession(task.id, { prompt });
      expect(await server.settled(session.id)).toMatchObject({ status: "idle" });
      expect(world.provider.requests.at(-1).results.filter(({ isError }) => isError)).toEqual([]);
      return session;
    },

    changed: async (task) => (await tasks.diff(task.id)).files.map(({ path }) => path),

    async [Symbol.asyncDispose]() {
      await server[Symbol.asyncDispose]();
      await world[Symbol.asyncDispose]();
    },
  };
}

/** Expects a reply with this status, whose message has these words. */
export const refused = (promise, status, words) =>
  expect(promise).rejects.toMatchObject({ status, message: expect.stringContaining(words) });

/** Something for a reply to hang on, and the way to let it go on. */
export function gate() {
  let open = () => {};
  const opened = new Promise<void>((resolve) => {
    open = resolve;
  });
  return { opened, open };
}
