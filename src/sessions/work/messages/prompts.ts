// Which of a session's prompts its work is about.
import type { Entry } from "../../../core/entries.ts";
import { titleOf } from "../../../core/text/text.ts";
import { secretsOf } from "../../../sandbox/secrets/tracker.ts";
import { taskIdOf } from "../../../store/board/task-sessions.ts";
import { getTask } from "../../../store/board/tasks.ts";
import type { SessionRecord } from "../../../store/conversation/sessions.ts";
import { readEntries } from "../../../store/conversation/threads.ts";
import type { Db } from "../../../store/db/schema.ts";
import type { SavedWork } from "../saved-work.ts";
import { subjectOf } from "./subject.ts";

export interface Prompt {
  readonly text: string;
  readonly createdAt: number;
  /** The agent changed work files between this prompt and the next. */
  changedFiles: boolean;
}

export function promptsIn(entries: readonly Entry[]): Prompt[] {
  const prompts: Prompt[] = [];
  for (const entry of entries) {
    const last = prompts.at(-1);
    if (entry.kind === "user") prompts.push({ text: entry.text, createdAt: entry.createdAt, changedFiles: false });
    else if (last && entry.kind === "tool_result" && entry.changed.length > 0) last.changedFiles = true;
  }
  return prompts;
}

/** The prompts that came after the commit `since`, or else the last one, whose run may have gone on past that commit. */
export async function promptsSince(prompts: readonly Prompt[], { checkout, files }: SavedWork, since?: string | null) {
  if (!since || since === files.state.base) return prompts;
  const args = ["show", "--no-patch", "--no-show-signature", "--format=%ct", since];
  const seconds = Number(await checkout.objects.text(args));
  const later = prompts.filter(({ createdAt }) => createdAt >= (seconds + 1) * 1000);
  return later.length > 0 ? later : prompts.slice(-1);
}

/**
 * The subject of the first prompt since the commit `since` that led to a change. If that only agrees to a plan, it is the
 * subject of the prompt before. A title that the session was given stands for its first prompt.
 */
export async function subjectOfSession(session: SessionRecord, work: SavedWork, since?: string | null) {
  const { runtime } = work.checkout;
  const entries = await readEntries(runtime.store.db, session.threadId);
  const prompts = promptsIn(entries);
  const recent = await promptsSince(prompts, work, since);
  const chosen = recent.find(({ changedFiles }) => changedFiles) ?? recent[0];
  if (!chosen) return "";
  const title = await givenTitle(runtime.store.db, session, entries);
  const texts = prompts.slice(0, prompts.indexOf(chosen) + 1).map(({ text }, index) => (index === 0 && title) || text);
  const secrets = await secretsOf(runtime, session.sandboxId);
  for (const text of texts.reverse()) {
    const subject = subjectOf(secrets.mask(text));
    if (subject) return subject;
  }
  return "";
}

/** The title of the session's task, or one that the session has from a person or a transcript. */
async function givenTitle(db: Db, session: SessionRecord, entries: readonly Entry[]): Promise<string | undefined> {
  const { id, title, forkedFrom, previousThreadId } = session;
  const taskId = await taskIdOf(db, id);
  if (taskId) return (await getTask(db, { id: taskId }))?.title;
  // Any other title is a prompt's first line, which a fork or a rewind may have left behind, or an MCP client's name.
  const first = entries.find(({ kind }) => kind === "user" || kind === "assistant");
  const isGiven = !forkedFrom && !previousThreadId && first?.kind === "user" && title !== titleOf(first.text);
  // A title that was cut may end in half a secret.
  return isGiven && !title.endsWith("…") ? title : undefined;
}
