// Review comments: stored as they are written, and sent to the agent together.
import { badInput, conflict, noSuch, refused } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import type { InboxRow } from "../core/inbox.ts";
import { clip, fenced, plural, wellFormed } from "../core/text/text.ts";
import { secretsOf } from "../sandbox/secrets/tracker.ts";
import type { SandboxRuntime } from "../sandbox/system/runtime.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { rangesOfWork, textInRanges } from "../sessions/work/diff.ts";
import { type Comment, deleteComment, putComment, readComments } from "../store/board/task-comments.ts";
import { linkSession } from "../store/board/task-sessions.ts";
import type { TaskRecord } from "../store/board/tasks.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import type { Db } from "../store/db/schema.ts";
import type { WithStore } from "../store/store.ts";
import { changeBoard, startBoardChange } from "./board/change.ts";
import { moveOnMessage } from "./board/moves.ts";
import { currentTaskSandbox } from "./files/work.ts";
import { findTask } from "./find.ts";
import { holdTask, latestOf, sessionsOf } from "./sessions.ts";
import { checkOnBoard, type Started, startHeld } from "./start.ts";
import { checkText } from "./text.ts";

const maxComments = 1000;
const maxQuoteChars = 10_000;

export interface NewComment extends Pick<Comment, "path" | "side" | "line" | "body"> {
  readonly startLine?: number | null;
  /** The lines as the reviewer saw them, which an agent may have changed since. By default, as they are now. */
  readonly quote?: string;
}

function checkBody(body: string): string {
  if (body.trim()) return checkText("comment", body.trim());
  throw badInput("The comment is empty.", "Say what should change.");
}

export async function addComment(
  runtime: SandboxRuntime,
  task: TaskRecord,
  given: NewComment,
  along?: (tx: Db, comment: Comment) => Promise<void>,
): Promise<Comment> {
  const { side, line } = given;
  const startLine = given.startLine && given.startLine !== line ? given.startLine : null;
  if (startLine && startLine > line)
    throw badInput(`A comment cannot start at line ${startLine} and end at line ${line}.`, "Swap the two.");
  const body = checkBody(given.body);
  const quote = wellFormed(clip(given.quote ?? (await linesNow(runtime, task, given)), maxQuoteChars));
  const comment = { id: newId(), taskId: task.id, path: wellFormed(given.path), side, line, startLine, quote, body };
  return changeBoard(runtime, async (tx) => {
    if ((await readComments(tx, (await findTask(tx, task.id)).id)).length >= maxComments)
      throw refused(`A task has at most ${plural(maxComments, "comment")}.`, "Delete some that have been sent.");
    const whole = { ...comment, sentAt: null, createdAt: Date.now() };
    await putComment(tx, whole);
    await along?.(tx, whole);
    return whole;
  });
}

async function linesNow(runtime: SandboxRuntime, task: TaskRecord, { path, side, line, startLine }: NewComment) {
  const sandbox = task.sandboxId ? await currentTaskSandbox(runtime, task) : undefined;
  const text = sandbox && (await textInRanges(await rangesOfWork(sandbox), path, side));
  const hint = "Comment on a line of the task's diff.";
  if (text === undefined) throw badInput(`The ${side} side of the diff has no file '${clip(path, 200)}'.`, hint);
  const lines = text === "" ? [] : text.replace(/\r?\n$/, "").split(/\r?\n/);
  if (line > lines.length)
    throw badInput(`The ${side} side of ${path} has ${plural(lines.length, "line")}, so no line ${line}.`, hint);
  return lines.slice((startLine ?? line) - 1, line).join("\n");
}

export async function findComment(tx: Db, task: TaskRecord, id: string): Promise<Comment> {
  const comment = (await readComments(tx, task.id)).find((each) => each.id === id);
  if (comment) return comment;
  throw noSuch("comment", id, "List its comments again.", `Task ${task.number}`);
}

/** The agent has not seen the new words, so the comment counts as unsent. */
export const editComment = (runtime: WithStore, task: TaskRecord, id: string, body: string): Promise<Comment> =>
  changeBoard(runtime, async (tx) => {
    const comment = { ...(await findComment(tx, task, id)), body: checkBody(body), sentAt: null };
    await putComment(tx, comment);
    return comment;
  });

export const removeComment = (runtime: WithStore, task: TaskRecord, id: string): Promise<void> =>
  changeBoard(runtime, async (tx) => deleteComment(tx, await findComment(tx, task, id)));

export type SentReview = Started & { readonly sent: number };

export interface Review {
  /** The session's id or name. By default, the session that was used last. */
  readonly session?: string;
  /** Goes before the comments. */
  readonly message?: string;
  /** Sends them although the task is blocked. */
  readonly ignoreBlockers?: boolean;
  /** Writes what must commit with the message. */
  along?(tx: Db, sent: SentReview): Promise<void>;
}

/** Sends the unsent comments as one message, and marks them as sent in the transaction that accepts it. */
export async function sendComments(runtime: Runtime, stale: TaskRecord, review: Review = {}): Promise<SentReview> {
  const { db } = runtime.store;
  await using _ = await holdTask(runtime, stale);
  const task = await findTask(db, stale.id);
  checkOnBoard(task);
  const unsent = (await readComments(db, task.id)).filter(({ sentAt }) => sentAt === null);
  if (unsent.length === 0)
    throw conflict(`Task ${task.number} has no unsent comments.`, "Comment on a line of its diff first.");
  const bodies = new Map(unsent.map(({ id, body }) => [id, body]));
  const markSent = async (tx: Db, started: Started) => {
    await review.along?.(tx, { ...started, sent: unsent.length });
    // A comment that has been edited in the meantime stays unsent.
    for (const comment of await readComments(tx, task.id))
      if (bodies.get(comment.id) === comment.body) await putComment(tx, { ...comment, sentAt: Date.now() });
  };

  // The lines that a reviewer points at may be the very ones that hold a secret.
  const secrets = await secretsOf(runtime, task.sandboxId);
  const masked = unsent.map((comment) => ({ ...comment, quote: secrets.mask(comment.quote) }));
  const text = reviewMessage(masked, review.message);
  const session = recipientOf(task, await sessionsOf(db, task), review.session);
  if (!session) return { ...(await startHeld(runtime, task, { prompt: text }, markSent)), sent: unsent.length };
  const along = async (tx: Db, row: InboxRow) => {
    await startBoardChange(tx);
    await linkSession(tx, task.id, session.id, row.entryId);
    await moveOnMessage(tx, await findTask(tx, task.id), "person");
    await markSent(tx, { task, session, row });
  };
  const row = await runtime.runs.accept(
    session,
    { kind: "prompt", text, steer: true, ignoreBlockers: review.ignoreBlockers, along },
    runtime.caller,
  );
  return { task, session, row, sent: unsent.length };
}

function recipientOf({ number }: TaskRecord, sessions: readonly SessionRecord[], given: string | undefined) {
  if (given === undefined) return latestOf(sessions);
  const session = sessions.find(({ id, name }) => id === given || name === given);
  if (session) return session;
  throw noSuch("session", given, "Name one of its own, or none.", `Task ${number}`);
}

function reviewMessage(comments: readonly Comment[], preface = ""): string {
  const inOrder = comments.toSorted((a, b) => (a.path === b.path ? a.line - b.line : a.path < b.path ? -1 : 1));
  const parts = inOrder.map(({ path, side, line, startLine, quote, body }) => {
    const lines = startLine ? `lines ${startLine} to ${line}` : `line ${line}`;
    const heading = `### ${path}, ${lines}${side === "old" ? ", as it was before the changes" : ""}`;
    return [heading, quote.trim() && fenced(quote), body].filter(Boolean).join("\n\n");
  });
  const request = `I have reviewed the changes, and left ${plural(comments.length, "comment")}. Act on each, or say why not.`;
  return [preface.trim(), request, ...parts].filter(Boolean).join("\n\n");
}
