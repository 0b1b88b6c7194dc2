import type { Entry } from "../../core/entries.ts";
import { clip, titleOf } from "../../core/text/text.ts";
import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import type { SavedWork } from "./saved-work.ts";

/** Whose work it is: a session's, or a task's. */
export interface Owner {
  readonly name: string;
  /** Returns a commit's subject for the work done since the commit `since`. */
  subject(work: SavedWork, since?: string | null): Promise<string>;
  /** The session to name in the commands that hints give. */
  readonly sessionName: string;
  /** False if the owner's commands, and so its hooks, are cut off from the network. */
  readonly network: boolean;
}

export const ownerOf = (session: SessionRecord): Owner => ({
  name: session.name,
  sessionName: session.name,
  network: session.settings.network ?? true,
  subject: (work, since) => subjectFor(session, work, since),
});

/** The first line of the first prompt since the commit `since`, which is usually what the work is about. */
async function subjectFor(session: SessionRecord, { checkout, files }: SavedWork, since?: string | null) {
  const { runtime } = checkout;
  const isOwn = since && since !== files.state.base;
  const seconds = isOwn
    ? Number(await checkout.objects.text(["show", "--no-patch", "--no-show-signature", "--format=%ct", since]))
    : 0;
  const isPrompt = (entry: Entry) => entry.kind === "user";
  const prompts = (await readEntries(runtime.store.db, session.threadId)).filter(isPrompt);
  const prompt = prompts.find(({ createdAt }) => createdAt >= (seconds + 1) * 1000) ?? prompts.at(-1);
  const text = (await secretsOf(runtime, session.sandboxId)).mask(prompt?.text ?? "");
  return clip(titleOf(text) || `Work of ${session.name}`, 72);
}
