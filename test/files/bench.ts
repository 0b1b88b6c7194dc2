// A world whose operations are called in this process, which is several times quicker than starting the command line.

import { expect } from "vitest";
import { collectGarbage } from "../../src/admin/gc.ts";
import { openRuntime } from "../../src/app/open-runtime.ts";
import { folderOf } from "../../src/sessions/files/folder.ts";
import { findSession } from "../../src/sessions/find.ts";
import { listSessionViews } from "../../src/sessions/history/list.ts";
import { showSession } from "../../src/sessions/history/read.ts";
import { sessionTrees } from "../../src/sessions/history/tree.ts";
import { archiveSession } from "../../src/sessions/lifecycle/archive.ts";
import { createSession } from "../../src/sessions/lifecycle/create.ts";
import { forkSession } from "../../src/sessions/lifecycle/fork.ts";
import { labelEntry, renameSession } from "../../src/sessions/lifecycle/naming.ts";
import { removeSession } from "../../src/sessions/removal/remove.ts";
import { undoRemoveSession } from "../../src/sessions/removal/undo.ts";
import { rewindSession } from "../../src/sessions/rewind/rewind.ts";
import { commitSession } from "../../src/sessions/work/commit.ts";
import { diffSession } from "../../src/sessions/work/diff.ts";
import { mergeSession } from "../../src/sessions/work/merge.ts";
import { resolveConflicts } from "../../src/sessions/work/resolve.ts";
import { syncSession } from "../../src/sessions/work/sync.ts";
import { say } from "../support/provider/index.ts";
import { runInput } from "../support/runs.ts";
import { bash, createWorld } from "../support/world.ts";
import { shell } from "./disk.ts";

export async function createBench(options) {
  const world = await createWorld(options);
  const notices = [];

  /** Each operation gets a runtime of its own, as each command does, so that no cache hides what was not stored. */
  async function open(operation) {
    await using runtime = await openRuntime({ env: world.env, cwd: world.repo, notify: (text) => notices.push(text) });
    return await operation(runtime);
  }
  const onSession =
    (operation) =>
    (name, ...rest) =>
      open(async (runtime) => operation(runtime, await findSession(runtime, name), ...rest));

  const bench = Object.assign(world, {
    notices,
    open,
    create: (name, more = {}) => open((runtime) => createSession(runtime, { name, ...more })),
    names: async () => (await open((runtime) => listSessionViews(runtime, {}))).map(({ name }) => name).sort(),
    gc: (more) => open((runtime) => collectGarbage(runtime, more)),
    path: onSession(folderOf),
    show: onSession(showSession),
    diff: onSession(diffSession),
    commitWork: onSession(commitSession),
    merge: onSession(mergeSession),
    sync: onSession(syncSession),
    resolve: onSession((runtime, session, take, ...paths) => resolveConflicts(runtime, session, { paths, take })),
    rewind: onSession(rewindSession),
    archive: onSession(archiveSession),
    remove: onSession(removeSession),
    undoRemove: (name, more) => open((runtime) => undoRemoveSession(runtime, name, more)),
    rename: onSession(renameSession),
    label: onSession(labelEntry),
    tree: onSession(sessionTrees),

    /** Forks, and gives the fork's folder. */
    async fork(source, name, cut) {
      await onSession(forkSession)(source, { name, cut });
      return bench.path(name);
    },

    /** One run, in which each call must succeed. A string is a command. Gives the `seq` of its last entry. */
    run: onSession(async (runtime, session, ...steps) => {
      world.provider.reply(...steps.map((step) => (typeof step === "string" ? bash(`set -e; ${step}`) : step)));
      world.provider.reply(say("Done."));
      expect(await runInput(runtime, session, { text: "Do the work" })).toMatchObject({ status: "completed" });
      expect(world.provider.requests.at(-1).results.filter(({ isError }) => isError)).toEqual([]);
      return (await showSession(runtime, session)).entries.at(-1).seq;
    }),

    /** A new session, in whose folder `script` has been run by hand. Gives the folder. */
    async edited(name, script, more) {
      await bench.create(name, more);
      const folder = await bench.path(name);
      shell(world, folder, script);
      return folder;
    },

    sh: (script, cwd = world.repo) => shell(world, cwd, script),
    changed: async (name, more) => (await bench.diff(name, more)).files.map(({ path }) => path),
  });
  return bench;
}

/** Expects a refusal with this code, whose message has these words. */
export const refused = (promise, code, words) =>
  expect(promise).rejects.toMatchObject({ code, message: expect.stringContaining(words) });
