// A session out of parts: a thread and a sandbox that may each be new, gone on with, or forked.
import { OffshootError } from "../../core/errors.ts";
import { emptySummary } from "../../core/fold.ts";
import { type SandboxShutdown, type Settings, sandboxShutdowns } from "../../core/settings.ts";
import { clip, wellFormed } from "../../core/text/text.ts";
import { holdSession } from "../../runs/leases.ts";
import { changedSettings, checkRunnable, firstSettings } from "../../runs/settings.ts";
import { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { planFork } from "../../sandbox/create.ts";
import { freeThreadId } from "../../store/conversation/removed-threads.ts";
import { getSession, listSessions, type SessionRecord, updateSession } from "../../store/conversation/sessions.ts";
import { createThread, findThread, giveThread, lastEntry } from "../../store/conversation/threads.ts";
import type { Db } from "../../store/db/schema.ts";
import { getSandbox } from "../../store/files/sandboxes.ts";
import { viewSession } from "../../views/session.ts";
import { currentSandbox } from "../files/files-now.ts";
import type { Runtime } from "../runtime.ts";
import { type CreateOptions, type FilesPlan, planFiles } from "./create.ts";
import { type Blueprint, establish } from "./establish.ts";

export type ThreadMode =
  | { readonly mode: "new"; readonly threadId?: string }
  | { readonly mode: "continue" | "fork"; readonly threadId: string };

export type SandboxMode =
  { readonly mode: "new" } | { readonly mode: "continue" | "fork" | "inherit"; readonly sandboxId: string };

export interface Composition extends Omit<CreateOptions, "prompt"> {
  /** A folder in the repository that a new sandbox is a checkout of. */
  readonly repo?: string;
  readonly thread?: ThreadMode;
  readonly sandbox?: SandboxMode;
  readonly sandboxShutdown?: SandboxShutdown;
  readonly metadata?: Readonly<Record<string, unknown>>;
}

const badInput = (message: string, hint: string) => new OffshootError("bad_input", message, hint);

/** Makes the session, or refuses before anything is made. */
export async function composeSession(runtime: Runtime, options: Composition): Promise<SessionRecord> {
  checkModes(options);
  const { thread = { mode: "new" }, sandboxShutdown, metadata, name } = options;
  const source = await sourceThread(runtime, thread);
  const shutdown = options.sandbox?.mode === "inherit" ? "keep" : sandboxShutdown;
  const owner = thread.mode === "continue" ? source?.owner : undefined;
  const keepsSandbox =
    owner && options.repo === undefined && (!options.sandbox || isSameSandbox(options.sandbox, owner));
  if (keepsSandbox && (name ?? owner.name) === owner.name)
    return carryOn(runtime, owner, options, { shutdown, metadata });

  const shared =
    keepsSandbox && owner.sandboxId ? ({ mode: "continue", sandboxId: owner.sandboxId } as const) : undefined;
  const files = await filesFor(runtime, { ...options, sandbox: options.sandbox ?? shared });
  const base =
    source?.owner && options.agent === undefined
      ? { ...source.owner.settings, ...(await changedSettings(runtime, source.owner, options)) }
      : await firstSettings(runtime, files?.repository, options);
  const settings = { ...base, subfolder: files?.subfolder, shutdown, metadata: metadata ?? base.metadata };
  await checkRunnable(runtime, settings, { repository: files?.repository });

  await using lease = owner && (await holdIdle(runtime, owner));
  const last = source && (await lastEntry(runtime.store.db, source.id));
  const { session } = await establish(runtime, {
    ...(files?.blueprint ?? { branchIn: null }),
    name,
    settings,
    title: (last && source?.owner?.title) ?? "",
    forkedFrom: source && thread.mode === "fork" ? { sessionId: source.sessionId, seq: last?.seq ?? 0 } : null,
    async thread(tx: Db, sessionId: string) {
      if (!source || thread.mode === "fork")
        return createThread(tx, sessionId, last, thread.mode === "new" ? thread.threadId : undefined);
      // A thread has one writer. Its last session keeps the history up to here, on a thread of its own.
      await lease?.fence(tx);
      await giveThread(tx, source.id, sessionId);
      if (owner) {
        const summary = { ...emptySummary, usage: owner.summary.usage };
        await updateSession(tx, owner.id, { threadId: await createThread(tx, owner.id, last), summary });
      }
      return source.id;
    },
  });
  return session;
}

const isSameSandbox = (given: SandboxMode, { sandboxId }: SessionRecord) =>
  (given.mode === "continue" || given.mode === "inherit") && given.sandboxId === sandboxId;

/** The same thread in the same sandbox is the same session. */
async function carryOn(
  runtime: Runtime,
  session: SessionRecord,
  options: Composition,
  more: Partial<Settings>,
): Promise<SessionRecord> {
  const given = Object.fromEntries(Object.entries(more).filter(([, value]) => value !== undefined));
  const settings = { ...session.settings, ...(await changedSettings(runtime, session, options)), ...given };
  await checkRunnable(runtime, settings, { session });
  if (JSON.stringify(settings) === JSON.stringify(session.settings)) return session;
  await using _ = await holdSession(runtime, session);
  return (await updateSession(runtime.store.db, session.id, { settings })) ?? session;
}

async function holdIdle(runtime: Runtime, session: SessionRecord) {
  const { status } = await viewSession(runtime, session);
  if (status !== "interrupted" && status !== "waiting") return holdSession(runtime, session);
  throw new OffshootError(
    "busy",
    `That thread has a run that is ${status}, in ${session.name}.`,
    "Let that run end, or stop it, first.",
  );
}

function checkModes({ thread, sandbox, sandboxShutdown, repo, base, withChanges, here }: Composition): void {
  const oneOf = (what: string, value: unknown, allowed: readonly string[]) => {
    if (allowed.some((mode) => mode === value)) return;
    throw badInput(`${what} cannot be ${JSON.stringify(value)}.`, `Use one of: ${allowed.join(", ")}.`);
  };
  const isId = (id: unknown) => typeof id === "string" && id.length > 0 && id.length <= 200 && id === wellFormed(id);
  if (thread) oneOf("thread.mode", thread.mode, ["new", "continue", "fork"]);
  if (sandbox) oneOf("sandbox.mode", sandbox.mode, ["new", "continue", "fork", "inherit"]);
  if (sandboxShutdown !== undefined) oneOf("sandboxShutdown", sandboxShutdown, sandboxShutdowns);
  if (thread && (thread.mode !== "new" || thread.threadId !== undefined) && !isId(thread.threadId)) {
    throw badInput(
      `thread.mode '${thread.mode}' needs a threadId of 1 to 200 characters.`,
      "Pass a session's threadId.",
    );
  }
  if (sandbox && sandbox.mode !== "new" && !isId(sandbox.sandboxId)) {
    throw badInput(
      `sandbox.mode '${sandbox.mode}' needs a sandboxId.`,
      "Pass the sandboxId of a session that has files.",
    );
  }
  if (sandbox && sandbox.mode !== "new" && (base !== undefined || withChanges || here)) {
    throw badInput(
      `base, withChanges and here are for a new sandbox, not for sandbox.mode '${sandbox.mode}'.`,
      "Leave them out, or leave out sandbox.",
    );
  }
  if (repo === undefined && (sandbox?.mode === "new" || (!sandbox && (base !== undefined || withChanges || here)))) {
    throw badInput("A new sandbox needs a repository.", "Pass its path as repo.");
  }
}

/** The thread to go on from, and the session that is on it now. A session's id or name stands for its thread. */
async function sourceThread({ store }: Runtime, { mode, threadId }: ThreadMode) {
  const { db } = store;
  if (threadId === undefined) return undefined;
  await freeThreadId(store, threadId);
  const named =
    mode === "new"
      ? undefined
      : ((await getSession(db, { id: threadId })) ?? (await getSession(db, { name: threadId })));
  const thread = (await findThread(db, threadId)) ?? (named && (await findThread(db, named.threadId)));
  if (mode === "new" && thread)
    throw badInput(`There is already a thread '${threadId}'.`, "Choose another id, or use mode 'continue'.");
  if (mode === "new") return undefined;
  if (!thread)
    throw new OffshootError("not_found", `There is no thread '${clip(threadId, 80)}'.`, "Pass a session's threadId.");
  const session = await getSession(db, { id: thread.sessionId });
  if (mode === "continue" && session?.threadId !== thread.id) {
    throw badInput(
      `The thread '${threadId}' was left behind by a rewind or a removal.`,
      "Use mode 'fork' to go on from it.",
    );
  }
  return { ...thread, owner: session };
}

async function filesFor(runtime: Runtime, options: Composition): Promise<FilesPlan | undefined> {
  const { sandbox: given, repo } = options;
  if (!given || given.mode === "new") return repo === undefined ? undefined : planFiles(runtime, repo, options);
  const record = await getSandbox(runtime.store.db, given.sandboxId);
  const [user] = record ? await listSessions(runtime.store.db, { sandboxId: record.id }) : [];
  if (!record || !user)
    throw new OffshootError(
      "not_found",
      `There is no sandbox '${clip(given.sandboxId, 80)}'.`,
      "Pass a session's sandboxId.",
    );
  const { repository } = new Sandbox(runtime, record).main.record;
  const place = { repository: repository.path, subfolder: user.settings.subfolder };
  if (given.mode !== "fork") return { ...place, blueprint: { branchIn: null, shares: record } };
  const sandbox: Blueprint["sandbox"] = async (to) => {
    const source = await currentSandbox(runtime, user);
    return planFork(source, source.record.checkpointId, to);
  };
  return { ...place, blueprint: { branchIn: repository.gitDir, sandbox } };
}
