// The one way to start a session, for every surface, for tasks and for subagents.

import assert from "node:assert";
import { busy } from "../../core/errors.ts";
import { emptySummary } from "../../core/fold.ts";
import type { EngineRuntime } from "../../runs/engines/engine.ts";
import { type PromptOptions, prepareMessage } from "../../runs/input/message.ts";
import { checkNotInTerminal, holdSession } from "../../runs/leases.ts";
import { type Choices, changedSettings, checkRunnable, firstSettings, settingsForLater } from "../../runs/settings.ts";
import { planStandaloneSandbox } from "../../sandbox/standalone.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { reindexMetadata } from "../../store/conversation/session-metadata.ts";
import { lockSession, type SessionRecord, updateSession } from "../../store/conversation/sessions.ts";
import { createThread, giveThread, lastEntry } from "../../store/conversation/threads.ts";
import type { WithStore } from "../../store/store.ts";
import { viewSession } from "../../views/session.ts";
import { checkGivenFiles, type FileContents } from "./given-files.ts";
import { checkModes, findSourceThread, type Modes, type SandboxMode } from "./modes.ts";
import { type CheckoutOptions, type FilesPlan, planFiles, planFilesFrom } from "./plan-files.ts";
import { type CreatedSession, type SessionPlan, storeSession } from "./store-session.ts";

export interface CreateOptions extends Choices, CheckoutOptions, Modes {
  readonly name?: string;
  /** A folder in the repository that a new sandbox is a checkout of. By default the caller's; null for no files. */
  readonly repo?: string | null;
  /** The files that a new sandbox starts with, in place of a repository. */
  readonly files?: FileContents;
  readonly metadata?: Readonly<Record<string, unknown>>;
  /** The first prompt, which is stored with the session. It cannot go with the thread mode `continue`. */
  readonly prompt?: PromptOptions;
}

/**
 * The parts of a session that a task, a subagent or a route has worked out itself. They replace what the options would
 * give. Whoever gives `settings` has checked that they can run.
 */
interface Preset extends Partial<Omit<SessionPlan, "name" | "message" | keyof FilesPlan>> {
  readonly files?: Partial<FilesPlan>;
}

/** Everything that can be refused is checked before anything is stored. */
export async function createSession(
  runtime: EngineRuntime,
  options: CreateOptions,
  preset: Preset = {},
): Promise<CreatedSession> {
  const { name, prompt, repo = runtime.caller.cwd, thread = { mode: "new" } } = options;
  assert(!prompt || thread.mode !== "continue", "A thread that is continued gets its prompt afterwards.");
  checkModes(options, repo);
  const source = await findSourceThread(runtime, thread);
  const owner = thread.mode === "continue" ? source?.owner : undefined;
  const keepsSandbox =
    owner && repo === null && !options.files && (!options.sandbox || isSandboxOf(owner, options.sandbox));
  // The same thread in the same sandbox is the same session.
  if (keepsSandbox && (name ?? owner.name) === owner.name)
    return { session: await reconfigure(runtime, owner, options), row: undefined };

  const sandbox: SandboxMode | undefined =
    keepsSandbox && owner.sandboxId ? { mode: "continue", sandboxId: owner.sandboxId } : options.sandbox;
  const files = preset.files ?? (await filesFor(runtime, sandbox, repo, options));
  const settings = preset.settings ?? (await settingsFor(runtime, source?.owner, files, options));
  const message = prompt && (await prepareMessage(runtime, prompt, settings.agent));
  if (!preset.settings)
    await checkRunnable(runtime, settings, { maxCostUsd: prompt?.maxCostUsd, repository: files.repository });

  await using lease = owner && (await holdIdle(runtime, owner));
  const last = source && (await lastEntry(runtime.store.db, source.id));
  const threadFor: SessionPlan["thread"] = async (tx, sessionId) => {
    if (!source) return createThread(tx, sessionId, undefined, thread.threadId);
    if (!owner) return createThread(tx, sessionId, last);
    // A thread has one writer. Its last session keeps the history up to here, on a thread of its own.
    await lease?.fence(tx);
    await giveThread(tx, source.id, sessionId);
    const summary = { ...emptySummary, usage: owner.summary.usage };
    await updateSession(tx, owner.id, { threadId: await createThread(tx, owner.id, last), summary });
    return source.id;
  };
  return await storeSession(runtime, {
    ...files,
    name,
    settings,
    message,
    title: last && source?.owner?.title,
    forkedFrom: source && !owner ? { sessionId: source.sessionId, seq: last?.seq ?? 0 } : null,
    thread: options.thread && threadFor,
    ...preset,
  });
}

/** A session with files and no prompt. It may be meant for an agent's own terminal, so it needs no key or adapter yet. */
export async function createEmptySession(
  runtime: EngineRuntime,
  options: Choices & CheckoutOptions & { readonly name?: string },
): Promise<SessionRecord> {
  const files = await planFiles(runtime, runtime.caller.cwd, options);
  const settings = { ...(await settingsForLater(runtime, files.repository, options)), subfolder: files.subfolder };
  return (await createSession(runtime, { name: options.name }, { files, settings })).session;
}

const isSandboxOf = ({ sandboxId }: SessionRecord, given: SandboxMode) =>
  (given.mode === "continue" || given.mode === "inherit") && given.sandboxId === sandboxId;

const shutdownOf = ({ sandbox, sandboxShutdown }: Modes) => (sandbox?.mode === "inherit" ? "keep" : sandboxShutdown);

async function filesFor(
  runtime: SandboxRuntime,
  sandbox: SandboxMode | undefined,
  repo: string | null,
  options: CreateOptions,
): Promise<Partial<FilesPlan>> {
  if (options.files !== undefined) {
    const given = checkGivenFiles(options.files);
    return { sandbox: (target) => planStandaloneSandbox(runtime, target, given) };
  }
  if (sandbox && sandbox.mode !== "new") return planFilesFrom(runtime, sandbox);
  return repo === null ? {} : planFiles(runtime, repo, options);
}

/** A session on another's thread inherits that session's settings, unless it is given an agent. */
async function settingsFor(
  runtime: EngineRuntime,
  source: SessionRecord | undefined,
  { repository, subfolder }: Partial<FilesPlan>,
  options: CreateOptions,
) {
  const base =
    source && options.agent === undefined
      ? { ...source.settings, ...(await changedSettings(runtime, source, options)) }
      : await firstSettings(runtime, repository, options);
  return { ...base, subfolder, shutdown: shutdownOf(options), metadata: options.metadata ?? base.metadata };
}

async function reconfigure(
  runtime: EngineRuntime,
  session: SessionRecord,
  options: CreateOptions,
): Promise<SessionRecord> {
  const settings = {
    ...session.settings,
    ...(await changedSettings(runtime, session, options)),
    shutdown: shutdownOf(options) ?? session.settings.shutdown,
    metadata: options.metadata ?? session.settings.metadata,
  };
  await checkRunnable(runtime, settings, { session });
  if (JSON.stringify(settings) === JSON.stringify(session.settings)) return session;
  await using _ = await holdSession(runtime, session);
  await checkNotInTerminal(runtime, session);
  return await runtime.store.transaction(async (tx) => {
    const changed = await lockSession(tx, session.id, { settings });
    await reindexMetadata(tx, changed);
    return changed;
  });
}

async function holdIdle(runtime: WithStore, session: SessionRecord) {
  await checkNotInTerminal(runtime, session);
  const { status } = await viewSession(runtime, session);
  if (status !== "interrupted" && status !== "waiting") return holdSession(runtime, session);
  throw busy(`That thread has a run that is ${status}, in ${session.name}.`, "Let that run end, or stop it, first.");
}
