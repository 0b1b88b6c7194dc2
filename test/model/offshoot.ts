// All that the test asks of Offshoot. Most calls share a runtime, as a server's do. Others open their own, as a command does.

import { writeFileSync } from "node:fs";
import { collectGarbage } from "../../src/admin/gc.ts";
import { openRuntime } from "../../src/app/open-runtime.ts";
import { toFailure } from "../../src/core/errors.ts";
import { isLeaf } from "../../src/core/files.ts";
import { loadCheckpoint } from "../../src/sandbox/checkpoints/checkpoint.ts";
import { localContentOf } from "../../src/sandbox/checkpoints/contents.ts";
import { openSandbox } from "../../src/sandbox/checkpoints/sandbox.ts";
import { folderOf } from "../../src/sessions/files/folder.ts";
import { findEntry, findSession } from "../../src/sessions/find.ts";
import { showSession } from "../../src/sessions/history/read.ts";
import { sessionTrees } from "../../src/sessions/history/tree.ts";
import { archiveSession } from "../../src/sessions/lifecycle/archive.ts";
import { createSession } from "../../src/sessions/lifecycle/create.ts";
import { forkSession } from "../../src/sessions/lifecycle/fork.ts";
import { removeSession } from "../../src/sessions/removal/remove.ts";
import { undoRemoveSession } from "../../src/sessions/removal/undo.ts";
import { rewindSession } from "../../src/sessions/rewind/rewind.ts";
import type { Runtime } from "../../src/sessions/runtime.ts";
import { commitSession } from "../../src/sessions/work/commit.ts";
import { mergeSession } from "../../src/sessions/work/merge.ts";
import { resolveConflicts } from "../../src/sessions/work/resolve.ts";
import { syncSession } from "../../src/sessions/work/sync.ts";
import { getSession } from "../../src/store/conversation/sessions.ts";
import { lastEntry, readEntries } from "../../src/store/conversation/threads.ts";
import { readBlob } from "../../src/store/files/blobs.ts";
import { runInput } from "../support/runs.ts";

const onSession = (command) => async (runtime, request, world) =>
  command(runtime, await findSession(runtime, request.name, { exact: true }), request, world);

async function endOfRun({ store }, { status, error, session }) {
  if (status !== "completed") throw new Error(`The run ended as ${status}: ${error?.message}`);
  const entries = await readEntries(store.db, session.threadId, { last: 4 });
  return { entry: entries.at(-1).id, status: entries.findLast(({ kind }) => kind === "tool_result")?.status };
}

const commands = {
  new: async (runtime, { name }) => folderOf(runtime, (await createSession(runtime, { name, base: "main" })).session),
  run: onSession(async (runtime, session, { tool, args }, { script }) => {
    writeFileSync(script, JSON.stringify([{ when: "Go on", replies: [{ calls: [{ tool, args }] }, "Done."] }]));
    return endOfRun(runtime, await runInput(runtime, session, { text: "Go on" }));
  }),
  resume: onSession(async (runtime, session) => endOfRun(runtime, await runtime.runs.resume(session).result)),
  path: onSession(folderOf),
  commit: onSession((runtime, session) => commitSession(runtime, session)),
  merge: onSession((runtime, session, { options }) => mergeSession(runtime, session, options)),
  sync: onSession((runtime, session) => syncSession(runtime, session)),
  resolve: onSession((runtime, session, { paths, take }) => resolveConflicts(runtime, session, { paths, take })),
  fork: onSession(async (runtime, session, { as, at }) => {
    return folderOf(runtime, (await forkSession(runtime, session, { name: as, cut: at && { at } })).session);
  }),
  rewind: onSession(async (runtime, session, { to }) => void (await rewindSession(runtime, session, to))),
  archive: onSession((runtime, session) => archiveSession(runtime, session)),
  gc: (runtime) => collectGarbage(runtime),
  rm: onSession((runtime, session, { force }) => removeSession(runtime, session, { force })),
  "rm --undo": (runtime, { name }) => undoRemoveSession(runtime, name),
  async find({ store }, { name }) {
    const session = await getSession(store.db, { name });
    return session && { thread: session.threadId, entry: (await lastEntry(store.db, session.threadId))?.id };
  },
  /** The notes and prompts that `show` and `tree` lead to. */
  notes: onSession(async (runtime, session) => {
    const attemptsIn = (tree) => (tree.session.id === session.id ? tree.attempts : tree.forks.flatMap(attemptsIn));
    const ends = (await sessionTrees(runtime, session)).flatMap(attemptsIn).map(({ entryId }) => entryId);
    const shown = await Promise.all([undefined, ...ends].map((at) => showSession(runtime, session, at)));
    return shown.flatMap(({ entries }) => entries).filter(({ kind }) => kind === "note" || kind === "user");
  }),
};

const open = ({ env, repo }) => openRuntime({ env, cwd: repo });
let shared: Runtime | undefined;

async function sharedRuntime(world): Promise<Runtime> {
  shared ??= await open(world);
  return shared;
}

/** Must be called before the world's folder is copied or deleted. */
export async function closeSharedRuntime() {
  await shared?.[Symbol.asyncDispose]();
  shared = undefined;
}

/** Gives `{ value }` or `{ error }`, either of which can go through JSON. */
export async function call(world, request, { isAlone = false } = {}) {
  await using own = isAlone ? await open(world) : undefined;
  const runtime = own ?? (await sharedRuntime(world));
  try {
    return { value: await commands[request.command](runtime, request, world) };
  } catch (error) {
    return { error: { ...toFailure(error), stack: error.stack } };
  }
}

/**
 * What the store holds for each version of each session: a file's text, or `{ object }` where it is that git object.
 * This is what a fork would write, at a small part of a fork's cost.
 */
export async function* storedVersions(world, sessions) {
  const opened = await sharedRuntime(world);
  // Caches belong to a store's object, so a copy has none that could hide what was lost.
  const runtime = { ...opened, store: { ...opened.store } };
  for (const { name, versions } of sessions) {
    const session = await findSession(runtime, name, { exact: true });
    const sandbox = await openSandbox(runtime, session.sandboxId);
    for (const version of versions) {
      const { checkpointId } = await findEntry(runtime, session, version.entry);
      const [files] = (await loadCheckpoint(sandbox, checkpointId)).checkouts;
      const stored = {};
      for (const [path, node] of files.tree.entries()) {
        if (node.kind === "local") stored[path] = String(await localContentOf(sandbox.main, files, path));
        else if (isLeaf(node) && node.blob) stored[path] = String(await readBlob(runtime.store.db, node.blob));
        else if (isLeaf(node)) stored[path] = { object: files.tree.base.objects.get(path) };
      }
      yield { version, stored };
    }
  }
}
