import { existsSync } from "node:fs";
import { dirname } from "node:path";
import type { Entry } from "../core/entries.ts";
import { badInput, noSuch, notFound } from "../core/errors.ts";
import { action, option, phrase } from "../core/hints/phrase.ts";
import { hasClientModel } from "../core/settings.ts";
import { clip, listSome, plural, wellFormed } from "../core/text/text.ts";
import { driverOf } from "../drivers/driver.ts";
import type { LoopRuntime } from "../loop/context.ts";
import { findRepository, findWorkTree } from "../sandbox/git/repository.ts";
import type { SandboxRuntime } from "../sandbox/system/runtime.ts";
import { listRemoved } from "../store/conversation/removed.ts";
import {
  getSession,
  labelsOf,
  listSessions,
  type SessionRecord,
  sessionsByPrefix,
} from "../store/conversation/sessions.ts";
import { chainOf, entryAt, getEntry, getThread, lastEntry } from "../store/conversation/threads.ts";
import type { Db } from "../store/db/schema.ts";
import { getRepository, type Repository } from "../store/files/repositories.ts";
import type { WithStore } from "../store/store.ts";
import { type EntryFiles, filesAt } from "./files/files-at.ts";

/** The repository, or the plain folder, around the current folder, if it has had a session. */
export async function currentRepository(runtime: SandboxRuntime): Promise<Repository | undefined> {
  const workTree = await findWorkTree(runtime.caller.cwd, runtime.caller.env);
  for (let path = runtime.caller.cwd; path !== workTree?.folder && path !== dirname(path); path = dirname(path)) {
    const plain = await getRepository(runtime.store.db, { path });
    if (plain) return plain;
  }
  return workTree && findRepository(runtime, workTree.repository);
}

/** By name, by id, or by a unique prefix of either. A program wants `exact`, or `ticket-7` could find `ticket-70`. */
export async function findSession(
  runtime: SandboxRuntime,
  given: string,
  { exact = false } = {},
): Promise<SessionRecord> {
  const { db } = runtime.store;
  const text = wellFormed(given);
  const whole = (await getSession(db, { name: text })) ?? (await getSession(db, { id: text }));
  // Otherwise a second `rm fix` would take `fix-login`.
  if (!whole && (await listRemoved(db, { kind: "session", called: text })).length > 0) {
    const hint = phrase`Until the next ${action("gc")}, bring it back with ${action("undoRemove", text)}.`;
    throw notFound(`There is no session '${text}': it has been removed.`, hint);
  }
  const matches = whole ? [whole] : text && !exact ? await sessionsByPrefix(db, text) : [];
  const [session] = matches;
  if (!session) {
    throw noSuch("session", text, phrase`List them with ${action("listAll")}.`);
  }
  if (matches.length > 1) {
    const message = `'${text}' could be ${listSome(matches.map(({ name }) => name))}.`;
    throw badInput(message, "Give more of the name.");
  }
  const repository = session.repositoryId ? await getRepository(db, { id: session.repositoryId }) : undefined;
  // If its repository has moved and we are in it, looking it up records the move.
  if (repository?.gitDir && !existsSync(repository.gitDir)) await currentRepository(runtime);
  return session;
}

/** Lists this repository's sessions, or every repository's, newest first. */
export async function sessionsInScope(runtime: SandboxRuntime, { all = false } = {}): Promise<SessionRecord[]> {
  if (all) return listSessions(runtime.store.db);
  const repository = await currentRepository(runtime);
  return repository ? listSessions(runtime.store.db, { repositoryId: repository.id }) : [];
}

/** This repository's sessions but for subagents, the one last used first. */
export const recentSessions = async (runtime: SandboxRuntime): Promise<SessionRecord[]> =>
  (await sessionsInScope(runtime)).filter(({ parent }) => !parent).sort((a, b) => b.updatedAt - a.updatedAt);

/** With none it refuses, since a blank session is not what someone who wants to continue is after. */
export async function latestSession(runtime: LoopRuntime): Promise<SessionRecord> {
  for (const session of await recentSessions(runtime)) {
    // An editor that is merely open has a session too, which is not what was being worked on.
    const isUnused = hasClientModel(session.settings) && !(await lastEntry(runtime.store.db, session.threadId));
    if (!isUnused && (await driverOf(runtime, session)).kind !== "mcp") return session;
  }
  const hint = phrase`Find one with ${action("listAll")} and name it, or start one with ${action("start")}.`;
  throw notFound(`There is no session for ${runtime.caller.cwd}.`, hint);
}

/** Label to entry id: the session's own, and those that its sources put on entries that it inherits. */
export async function visibleLabels(db: Db, session: SessionRecord): Promise<Map<string, string>> {
  const chain = await chainOf(db, session.threadId);
  const labels = new Map<string, string>();
  for (const sessionId of new Set(chain.map((thread) => thread.sessionId).reverse())) {
    for (const [name, id] of await labelsOf(db, sessionId)) {
      const entry = await getEntry(db, id);
      const isInherited = entry && chain.some((thread) => thread.id === entry.threadId && entry.seq <= thread.lastSeq);
      if (isInherited || sessionId === session.id) labels.set(name, id);
    }
  }
  return labels;
}

/** An entry's `seq`, label or id. */
export type EntryRef = string | number;

/** A label or an id also reaches an attempt that a rewind left behind. */
export async function findEntry(runtime: WithStore, session: SessionRecord, ref: EntryRef): Promise<Entry> {
  const { db } = runtime.store;
  const text = wellFormed(String(ref));
  const bySeq = /^\d{1,10}$/.test(text) ? await entryAt(db, session.threadId, Number(text)) : undefined;
  if (bySeq) return bySeq;

  const entry = await getEntry(db, (await visibleLabels(db, session)).get(text) ?? text);
  if (entry && (await getThread(db, entry.threadId)).sessionId === session.id) return entry;
  if (entry && (await entryAt(db, session.threadId, entry.seq))?.id === entry.id) return entry;

  const count = (await lastEntry(db, session.threadId))?.seq ?? 0;
  throw notFound(
    `${session.name} has no entry or label '${clip(text, 80)}'; it has ${plural(count, "entry", "entries")}.`,
    phrase`List them with ${action("show", session.name)}.`,
  );
}

/** A moment in a session: an entry, or just before a prompt. */
export type Cut = { readonly at: EntryRef } | { readonly before: EntryRef };

/** The cut that a caller's `at` or `before` names, if either does. */
export function cutOf(at: EntryRef | undefined, before: EntryRef | undefined): Cut | undefined {
  if (at === undefined) return before === undefined ? undefined : { before };
  if (before === undefined) return { at };
  throw badInput("A fork cannot be both at an entry and before one.", "Leave one of them out.");
}

/** Where a caller asks a rewind to go. `hint` says how to ask on the caller's surface. */
export function rewindTargetOf(
  { to, before, undo }: { to?: string | number; before?: string | number; undo?: boolean },
  hint: string,
): Cut | "undo" {
  if ([to !== undefined, before !== undefined, undo].filter(Boolean).length === 1) return cutOf(to, before) ?? "undo";
  throw badInput("A rewind needs one place to go to.", hint);
}

export interface Moment extends EntryFiles {
  /** The last entry that is kept. None before the first prompt. */
  readonly last: Entry | undefined;
  /** The prompt that was cut off, for `before`. */
  readonly selectedText?: string;
}

export async function findMoment(runtime: WithStore, session: SessionRecord, cut: Cut): Promise<Moment> {
  const entry = await findEntry(runtime, session, "at" in cut ? cut.at : cut.before);
  const files = await filesAt(runtime.store.db, session, entry);
  if ("at" in cut) return { last: entry, ...files };
  if (entry.kind !== "user") {
    const hint = phrase`Name one of the prompts in ${action("show", session.name)}, or cut at entry ${entry.seq - 1} instead.`;
    throw badInput(phrase`${option("before")} takes a user message, and entry ${entry.seq} is not one.`, hint);
  }
  return {
    last: await entryAt(runtime.store.db, entry.threadId, entry.seq - 1),
    ...files,
    selectedText: entry.text,
  };
}

export function sandboxIdOf(session: SessionRecord): string {
  if (session.sandboxId) return session.sandboxId;
  throw badInput(`${session.name} has no files.`, "Start a session in a repository to work on files.");
}
