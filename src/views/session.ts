// A session as every surface shows it. These shapes are public: fields are added, never changed.
import { groupsOf } from "../core/groups.ts";
import { modelIdOf } from "../core/model-references.ts";
import type { PullRequestLink } from "../core/pull-requests.ts";
import type { Usage } from "../core/usage.ts";
import { readInbox, sessionsWithInput } from "../store/conversation/inbox.ts";
import { getSession, type SessionRecord } from "../store/conversation/sessions.ts";
import { claimResource, recorderResource, sessionResource } from "../store/coordination/resources.ts";
import { isAwaitedElsewhere } from "../store/coordination/senders.ts";
import { pullRequestsBySandbox } from "../store/files/pushes.ts";
import { branchesBySandbox } from "../store/files/sandboxes.ts";
import type { WithStore } from "../store/store.ts";

export interface SessionView {
  readonly id: string;
  readonly name: string;
  readonly title: string;
  /** `interrupted`: there is work to do, and no live process is doing it. */
  readonly status: "idle" | "running" | "waiting" | "interrupted" | "failed";
  readonly agent: string;
  readonly model: string;
  readonly branch: string | null;
  /** As the forge last told of it. With several checkouts, that of the first which has one. */
  readonly pullRequest: PullRequestLink | null;
  readonly forkedFrom: SessionRecord["forkedFrom"];
  /** For a subagent, the session that started it. */
  readonly parentId: string | null;
  readonly threadId: string;
  readonly sandboxId: string | null;
  /** ISO 8601. */
  readonly createdAt: string;
  readonly updatedAt: string;
  readonly usage: Usage;
  /** What the program that made the session gave it. */
  readonly metadata: Readonly<Record<string, unknown>>;
  /** A live MCP server has claimed the session. A message goes to its client's agent, and no model is called. */
  readonly claimed?: true;
  /** The session is open in its agent's own terminal, and takes prompts and stops only there. */
  readonly inTerminal?: true;
}

export async function viewSessions(runtime: WithStore, sessions: readonly SessionRecord[]): Promise<SessionView[]> {
  const views: SessionView[] = [];
  for (const group of groupsOf(sessions, 500)) views.push(...(await viewGroup(runtime, group)));
  return views;
}

/** Reads only these sessions' rows, so that its cost does not grow with the store. */
async function viewGroup({ store }: WithStore, sessions: readonly SessionRecord[]): Promise<SessionView[]> {
  const [ids, sandboxIds] = [sessions.map(({ id }) => id), sessions.map(({ sandboxId }) => sandboxId ?? "")];
  const resources = [...ids.map(sessionResource), ...ids.map(recorderResource), ...sandboxIds.map(claimResource)];
  const held = new Set((await store.leases.liveAmong(resources)).map(({ resource }) => resource));
  const withInput = await sessionsWithInput(store.db, ids);
  const branches = await branchesBySandbox(store.db, sandboxIds);
  const pullRequests = await pullRequestsBySandbox(store.db, sandboxIds);

  async function view(stale: SessionRecord): Promise<SessionView> {
    const isHeld = held.has(sessionResource(stale.id));
    const inbox = withInput.has(stale.id) ? await readInbox(store.db, stale.id) : [];
    // Since the record was read, its holder may have finished and left, or have opened a run with what was in the inbox.
    const mayBeStale = isHeld || withInput.has(stale.id) || stale.summary.phase === "open";
    const session = (mayBeStale && (await getSession(store.db, { id: stale.id }))) || stale;
    const { phase, usage } = session.summary;
    // Prompts stay queued behind a question; only an answer or a stop gives a waiting session work.
    const hasWork = inbox.some(({ input }) => (phase === "waiting") !== (input.kind === "prompt"));
    // Between two holders, the session is not interrupted if the next one is already waiting for it.
    const isActive = isHeld || (await Promise.all(inbox.map((row) => isAwaitedElsewhere(store, row)))).includes(true);
    const pull = pullRequests.get(session.sandboxId ?? "")?.[0]?.status;
    return {
      id: session.id,
      name: session.name,
      title: session.title,
      status: hasWork || phase === "open" ? (isActive ? "running" : "interrupted") : phase,
      agent: session.settings.agent.name,
      model: modelIdOf(session.settings.model),
      branch: branches.get(session.sandboxId ?? "") ?? null,
      pullRequest: pull ? { number: pull.number, url: pull.url, state: pull.state } : null,
      forkedFrom: session.forkedFrom,
      parentId: session.parent?.sessionId ?? null,
      threadId: session.threadId,
      sandboxId: session.sandboxId,
      createdAt: new Date(session.createdAt).toISOString(),
      updatedAt: new Date(session.updatedAt).toISOString(),
      usage,
      metadata: session.settings.metadata ?? {},
      ...(held.has(claimResource(session.sandboxId ?? "")) && { claimed: true }),
      ...(held.has(recorderResource(session.id)) && { inTerminal: true }),
    };
  }
  return Promise.all(sessions.map(view));
}

/** The session as it is now, which may be later than the record. */
export async function viewSession(runtime: WithStore, session: SessionRecord): Promise<SessionView> {
  const [view] = await viewSessions(runtime, [(await getSession(runtime.store.db, { id: session.id })) ?? session]);
  return view as SessionView;
}
