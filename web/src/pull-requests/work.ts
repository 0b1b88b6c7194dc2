import type { DraftRequest, OpenPullRequest, PullRequest, Push, Session, Sync, Task } from "offshoot/client";
import { client } from "../api/client.ts";

/** The work of a session or of a task, which have the same operations. */
function workOf(
  api: typeof client.sessions | typeof client.tasks,
  id: string,
  sessionId: string,
  pulls: PullRequest[],
) {
  return {
    id,
    /** The session that pushes the work, and is given its feedback. */
    sessionId,
    pulls,
    draft: (request: DraftRequest, options: { signal: AbortSignal }) => api.draftMessage(id, request, options),
    open: (options: OpenPullRequest) => api.openPullRequest(id, options),
    push: (options: Push) => client.sessions.push(sessionId, options),
    sync: (options: Sync) => api.sync(id, options),
  };
}

export type Work = ReturnType<typeof workOf>;

export const workOfSession = ({ id, pull_request }: Session): Work =>
  workOf(client.sessions, id, id, pull_request ? [pull_request] : []);

export const workOfTask = ({ id, session_id, pull_requests }: Task): Work =>
  workOf(client.tasks, id, session_id ?? "", pull_requests);
