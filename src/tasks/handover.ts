// The handover is the note about its task that a session gets before its first prompt. No model is called for it.
import { type Entry, textOf } from "../core/entries.ts";
import { noChanges } from "../core/file-changes.ts";
import { newId } from "../core/ids.ts";
import { clip, plural } from "../core/text/text.ts";
import type { SandboxRuntime } from "../sandbox/system/runtime.ts";
import type { FileDiff } from "../sessions/work/diff.ts";
import { getTask, type TaskRecord } from "../store/board/tasks.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import { createThread, insertEntry, readEntries } from "../store/conversation/threads.ts";
import type { Db } from "../store/db/schema.ts";
import { diffTask } from "./files/work.ts";
import { sessionsOf } from "./sessions.ts";

/** These limits, in characters or in items, together keep a handover under 60,000 characters. */
const limits = {
  description: 10_000,
  plan: 10_000,
  parent: 2000,
  conversations: 24_000,
  sessions: 20,
  files: 50,
  path: 160,
};

export async function handoverFor(runtime: SandboxRuntime, task: TaskRecord, prompt: string): Promise<string> {
  const { db } = runtime.store;
  const parent = task.parentId ? await getTask(db, { id: task.parentId }) : undefined;
  const sections = [
    `You are working on task ${task.number} of the user's board: ${task.title}`,
    task.description.trim() !== prompt.trim() && section("Its description", cut(task.description, limits.description)),
    parent &&
      section(`It is part of task ${parent.number}`, `${parent.title}\n\n${cut(parent.description, limits.parent)}`),
    section("Its plan", cut(task.plan, limits.plan)),
    section("Earlier sessions on this task, oldest first", await earlierSessions(db, await sessionsOf(db, task))),
    task.sandboxId &&
      section("Files changed so far", filesChanged((await diffTask(runtime, task, { brief: true })).files)),
  ];
  return sections.filter(Boolean).join("\n\n");
}

/** Creates a thread whose first entry is the handover, as a note. */
export async function threadWith(tx: Db, sessionId: string, text: string): Promise<string> {
  const threadId = await createThread(tx, sessionId);
  const head = { id: newId(), seq: 1, threadId, runId: null, checkpointId: null, ...noChanges, createdAt: Date.now() };
  await insertEntry(tx, { ...head, kind: "note", text });
  return threadId;
}

const section = (title: string, text: string) => text.trim() && `## ${title}\n\n${text.trim()}`;

const cut = (text: string, maxChars: number) =>
  text.length > maxChars
    ? `${clip(text, maxChars)}\n[${plural(text.length - maxChars, "more character")} left out.]`
    : text;

const quoted = (text: string, maxChars: number) => cut(text.trim().replace(/^/gm, "> "), maxChars);

async function earlierSessions(db: Db, all: readonly SessionRecord[]): Promise<string> {
  const listed = all.slice(-limits.sessions);
  const share = Math.min(8000, limits.conversations / listed.length);
  const parts =
    all.length > listed.length ? [`[${plural(all.length - listed.length, "older session")} left out.]`] : [];
  for (const { name, threadId, summary, settings } of listed) {
    // Only the two ends of a thread are read, however long it is.
    const prompt = (await readEntries(db, threadId, { upTo: 20 })).find(({ kind }) => kind === "user");
    const tail = await readEntries(db, threadId, { last: 100 });
    const reply = tail.findLast((entry) => entry.kind === "assistant" && textOf(entry));
    const lines = [
      `### ${name}, with the agent ${clip(settings.agent.name, 60)}`,
      prompt && `Its first prompt:\n${quoted(textOf(prompt), Math.floor(share / 3))}`,
      reply && `Its last reply:\n${quoted(textOf(reply), Math.floor((share * 2) / 3))}`,
      summary.phase === "open" || summary.phase === "waiting" || !prompt
        ? "It has not finished, and may still change the files that you share."
        : endingOf(tail),
    ];
    parts.push(lines.filter(Boolean).join("\n\n"));
  }
  return parts.join("\n\n");
}

function endingOf(tail: readonly Entry[]): string | undefined {
  const last = tail.findLast(({ kind }) => kind === "end" || kind === "assistant");
  return last?.kind === "end" ? `It ended early: ${clip(textOf(last), 120)}` : undefined;
}

function filesChanged(files: readonly FileDiff[]): string {
  if (files.length === 0) return "None that have not been merged.";
  const lines = files.slice(0, limits.files).map(({ path, status, additions, deletions }) => {
    const size = additions === null ? "binary" : `+${additions} -${deletions}`;
    return `- ${clip(path.replaceAll("\n", " "), limits.path)} (${status}, ${size})`;
  });
  if (files.length > lines.length) lines.push(`- and ${files.length - lines.length} more`);
  return `These changes are in your sandbox already.\n\n${lines.join("\n")}`;
}
