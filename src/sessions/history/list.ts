import { badInput } from "../../core/errors.ts";
import type { Settings } from "../../core/settings.ts";
import { clip, wellFormed } from "../../core/text/text.ts";
import { mergedSandboxes } from "../../sandbox/merging/merged.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { listRemoved } from "../../store/conversation/removed.ts";
import { pageOfSessions, type SessionCursor, type SessionFilter } from "../../store/conversation/session-pages.ts";
import { getSession } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import { type SessionView, viewSessions } from "../../views/session.ts";
import { currentRepository } from "../find.ts";

export interface ListedSession extends SessionView {
  /** A merge took all its work, and it has done none since. */
  readonly merged?: true;
}

export interface ListOptions {
  /** Only sessions that have each of these keys, with an equal value. */
  readonly metadata?: Settings["metadata"];
  readonly status?: SessionView["status"];
  readonly limit?: number;
  /** The id or the name of the last session of the page before. */
  readonly after?: string;
}

/** A status also depends on which processes live, so the database gives those that may have it, and their views decide. */
const phaseOf: Readonly<Record<SessionView["status"], SessionFilter["phase"]>> = {
  idle: "idle",
  running: "open",
  waiting: "waiting",
  interrupted: "open",
  failed: "failed",
};

export const sessionStatuses = Object.keys(phaseOf);

/** Lists this repository's sessions, or with `all` every one, newest first. */
export async function listSessionViews(
  runtime: SandboxRuntime,
  { all = false, metadata, status, limit, after }: ListOptions & { readonly all?: boolean },
): Promise<ListedSession[]> {
  const { db } = runtime.store;
  const repository = all ? undefined : await currentRepository(runtime);
  if (!all && !repository) return [];
  const filter = { repositoryId: repository?.id, metadata, phase: status && phaseOf[status] };
  const page = { after: after === undefined ? undefined : await cursorAt(db, after), limit };
  const views: SessionView[] = [];
  for (;;) {
    const sessions = await pageOfSessions(db, filter, page);
    for (const view of await viewSessions(runtime, sessions)) if (!status || view.status === status) views.push(view);
    if (!limit || !page.limit || views.length >= limit || sessions.length < page.limit)
      return withMerged(runtime, views.slice(0, limit));
    [page.after, page.limit] = [sessions.at(-1), page.limit * 2];
  }
}

/** A removed session still has its place, so that a program can remove one page and ask for the next. */
async function cursorAt(db: Db, given: string): Promise<SessionCursor> {
  const text = wellFormed(given);
  const session = (await getSession(db, { id: text })) ?? (await getSession(db, { name: text }));
  if (session) return session;
  const row = (await listRemoved(db, { kind: "session", called: text }))[0]?.rows.sessions?.[0];
  if (row) return { id: row.id, createdAt: row.created_at };
  const hint = "Pass the id of the last session of the page before, or start again without it.";
  throw badInput(`There is no session '${clip(text, 80)}' to list the sessions after.`, hint);
}

export async function withMerged(runtime: SandboxRuntime, views: readonly SessionView[]): Promise<ListedSession[]> {
  const sandboxIds = new Set(views.flatMap(({ sandboxId }) => sandboxId ?? []));
  // A run that has not ended may have changed files that no checkpoint holds yet.
  for (const { status, sandboxId } of views)
    if (sandboxId && (status === "running" || status === "interrupted")) sandboxIds.delete(sandboxId);
  const merged = await mergedSandboxes(runtime, [...sandboxIds]);
  return views.map((view) => (merged.has(view.sandboxId ?? "") ? { ...view, merged: true } : view));
}
