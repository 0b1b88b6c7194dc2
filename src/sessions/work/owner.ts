import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { subjectOfSession } from "./messages/prompts.ts";
import type { SavedWork } from "./saved-work.ts";

/** Whose work it is: a session's, or a task's. */
export interface Owner {
  readonly name: string;
  readonly sandboxId: string | null;
  /** Names the work done since the commit `since`, in one masked line. It is empty if nobody has put that into words. */
  subject(work: SavedWork, since?: string | null): Promise<string>;
  /** The session to name in the commands that hints give. */
  readonly sessionName: string;
  /** False if the owner's commands, and so its hooks, are cut off from the network. */
  readonly network: boolean;
}

export const ownerOf = (session: SessionRecord): Owner => ({
  name: session.name,
  sandboxId: session.sandboxId,
  sessionName: session.name,
  network: session.settings.network ?? true,
  subject: (work, since) => subjectOfSession(session, work, since),
});
