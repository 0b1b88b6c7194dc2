import { allChanged, combineChanges } from "../../core/file-changes.ts";
import { listSome, titleOf } from "../../core/text/text.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { listSessions, type SessionRecord } from "../../store/conversation/sessions.ts";
import { chainOf, readEntries, threadsOf } from "../../store/conversation/threads.ts";
import type { WithStore } from "../../store/store.ts";
import { type SessionView, viewSessions } from "../../views/session.ts";
import { sessionsInScope } from "../find.ts";

/** Entries that a rewind left behind. */
export interface Attempt {
  readonly fromSeq: number;
  readonly toSeq: number;
  /** The last entry's id, which is the REF with which to show or fork the attempt. */
  readonly entryId: string;
  /** The first line of the first prompt, or without a prompt, the files that were edited by hand. */
  readonly title: string;
  /** Set if the attempt holds edits by hand. */
  readonly byHand?: true;
}

export interface SessionTree {
  readonly session: SessionView;
  readonly attempts: readonly Attempt[];
  /** The session's forks and subagents. */
  readonly forks: readonly SessionTree[];
}

/** This repository's sessions with their forks below them, oldest first. With `member`, only that session's tree. */
export async function sessionTrees(runtime: SandboxRuntime, member?: SessionRecord): Promise<SessionTree[]> {
  const { db } = runtime.store;
  const sessions = member
    ? await listSessions(db, { repositoryId: member.repositoryId ?? undefined })
    : await sessionsInScope(runtime);
  const views = await viewSessions(runtime, sessions.reverse());
  const nodes = new Map<string, SessionTree & { forks: SessionTree[] }>();
  for (const [index, session] of sessions.entries()) {
    const view = views[index];
    if (view) nodes.set(session.id, { session: view, attempts: await attemptsOf(runtime, session), forks: [] });
  }
  const sourceOf = ({ session }: SessionTree) => nodes.get(session.parentId ?? session.forkedFrom?.sessionId ?? "");
  for (const node of nodes.values()) sourceOf(node)?.forks.push(node);

  const rootOf = (node: SessionTree): SessionTree => {
    const source = sourceOf(node);
    return source ? rootOf(source) : node;
  };
  const start = member && nodes.get(member.id);
  return start ? [rootOf(start)] : [...nodes.values()].filter((node) => !sourceOf(node));
}

async function attemptsOf({ store }: WithStore, session: SessionRecord): Promise<Attempt[]> {
  if (!session.previousThreadId) return [];
  const inUse = new Map((await chainOf(store.db, session.threadId)).map(({ id, lastSeq }) => [id, lastSeq]));
  const attempts: Attempt[] = [];
  for (const thread of await threadsOf(store.db, session.id)) {
    const entries = await readEntries(store.db, thread.id, { after: inUse.get(thread.id) ?? thread.forkSeq });
    const [first, last] = [entries[0], entries.at(-1)];
    if (!first || !last) continue;
    const edits = entries.filter((entry) => entry.kind === "note" && entry.byHand);
    const prompt = entries.find((entry) => entry.kind === "user");
    const title = titleOf(prompt?.text ?? listSome(allChanged(combineChanges(edits))));
    const attempt = { fromSeq: first.seq, toSeq: last.seq, entryId: last.id, title };
    attempts.push(edits.length > 0 ? { ...attempt, byHand: true } : attempt);
  }
  return attempts;
}
