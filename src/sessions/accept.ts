// Input becomes durable here, before anyone is told that it was taken.
import { newId } from "../core/ids.ts";
import { type InboxRow, type Input, isKind, type PromptInput } from "../core/inbox.ts";
import { sessionGone } from "../run/journal.ts";
import { putBlobs } from "../store/blobs.ts";
import { addToInbox, readInbox } from "../store/inbox.ts";
import type { Db } from "../store/schema.ts";
import { updateSession } from "../store/sessions.ts";
import { type Message, titleOf } from "./message.ts";

interface Placement {
  readonly settings?: PromptInput["settings"];
  /** Join the run in progress, if there is one, rather than queue behind it. */
  readonly steer?: boolean;
  /** The run whose holder was found dead. If it is still open, it is closed, and the new prompt takes over. */
  readonly supersedes?: string | null;
}

export async function acceptPrompt(
  tx: Db,
  sessionId: string,
  message: Message,
  placement: Placement = {},
): Promise<InboxRow> {
  const session = await updateSession(tx, sessionId, {});
  if (!session) throw sessionGone();
  if (!session.title) await updateSession(tx, sessionId, { title: titleOf(message.body.text) });
  const { phase, runId: latest } = session.summary;
  const open = phase === "open" || phase === "waiting" ? latest : null;
  if (open && open === placement.supersedes && !placement.steer)
    await accept(tx, sessionId, open, { kind: "stop", keepQueued: true });

  const joins = placement.steer ? (open ?? (await readInbox(tx, sessionId)).find(isKind("prompt"))?.runId) : undefined;
  await putBlobs(tx, message.blobs);
  return accept(tx, sessionId, joins ?? newId(), {
    kind: "prompt",
    message: message.body,
    settings: placement.settings,
  });
}

export async function accept(db: Db, sessionId: string, runId: string, input: Input): Promise<InboxRow> {
  const row = { entryId: newId(), runId, input };
  await addToInbox(db, sessionId, row);
  return row;
}
