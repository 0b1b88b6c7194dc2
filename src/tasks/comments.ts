// Review comments: stored as they are written, and sent to the agent together.
import assert from "node:assert";
import { badInput, conflict, noSuch, OffshootError, refused } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import type { InboxRow } from "../core/inbox.ts";
import { clip, plural, wellFormed } from "../core/text/text.ts";
import { secretsOf } from "../sandbox/secrets/tracker.ts";
import type { SandboxRuntime } from "../sandbox/system/runtime.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { loadReviewed } from "../sessions/work/reviewed.ts";
import { type Comment, deleteComment, putComment, readComments } from "../store/board/task-comments.ts";
import { linkSession } from "../store/board/task-sessions.ts";
import type { TaskRecord } from "../store/board/tasks.ts";
import { replaceInInbox } from "../store/conversation/inbox.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import type { Db } from "../store/db/schema.ts";
import type { WithStore } from "../store/store.ts";
import { changeBoard, startBoardChange } from "./board/change.ts";
import { moveOnMessage } from "./board/moves.ts";
import { currentTaskSandbox, type TaskDiff } from "./files/work.ts";
import { findTask } from "./find.ts";
import { reviewMessage } from "./review/message.ts";
import { CommentedWork, type Lines } from "./review/places.ts";
import { holdTask, latestOf, sessionsOf } from "./sessions.ts";
import { checkOnBoard, type Started, startHeld } from "./start.ts";
import { checkText } from "./text.ts";

const maxComments = 1000;
const maxQuoteChars = 100_000;

export interface NewComment extends Pick<Comment, "path" | "side" | "line" | "body"> {
  readonly startLine?: number | null;
  /** That of the diff in which the reviewer chose the lines, which may have changed since. By default, the present one. */
  readonly checkpoint?: string;
  /** The lines as the reviewer saw them. If the diff has others there, the comment is outdated from the start. */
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
  const lines = { path: wellFormed(given.path), side, line, startLine };
  const { quote, anchor } = await anchored(runtime, task, lines, given);
  const comment = {
    id: newId(),
    taskId: task.id,
    ...lines,
    quote: wellFormed(clip(quote, maxQuoteChars)),
    anchor,
    body,
  };
  return changeBoard(runtime, async (tx) => {
    if ((await readComments(tx, (await findTask(tx, task.id)).id)).length >= maxComments)
      throw refused(`A task has at most ${plural(maxComments, "comment")}.`, "Delete some that have been sent.");
    const whole = { ...comment, sentAt: null, promptId: null, createdAt: Date.now() };
    await putComment(tx, whole);
    await along?.(tx, whole);
    return whole;
  });
}

async function anchored(runtime: SandboxRuntime, task: TaskRecord, lines: Lines, { checkpoint, quote }: NewComment) {
  try {
    if (!task.sandboxId) throw badInput(`Task ${task.number} has no diff before its first session.`, "Start one.");
    const sandbox = await currentTaskSandbox(runtime, task);
    const seen = checkpoint === undefined ? undefined : await loadReviewed(sandbox, checkpoint, `Task ${task.number}`);
    const found = await (await CommentedWork.at(sandbox, seen?.id)).quote(lines);
    return quote && quote.replaceAll("\r", "") !== found.quote ? { quote, anchor: null } : found;
  } catch (error) {
    // A comment that brings its lines needs no file, which the agent may have deleted since.
    if (quote !== undefined && error instanceof OffshootError && error.code === "bad_input")
      return { quote, anchor: null };
    throw error;
  }
}

/** The task's comments, each with its place in this diff of the task. */
export async function placeComments({ store }: WithStore, task: TaskRecord, { sandbox, ranges }: TaskDiff) {
  if (!sandbox) return [];
  return new CommentedWork(sandbox, sandbox.record.checkpointId, ranges).place(await readComments(store.db, task.id));
}

export async function findComment(tx: Db, task: TaskRecord, id: string): Promise<Comment> {
  const comment = (await readComments(tx, task.id)).find((each) => each.id === id);
  if (comment) return comment;
  throw noSuch("comment", id, "List its comments again.", `Task ${task.number}`);
}

/** The agent has not seen the new words, so the comment counts as unsent. */
export const editComment = (runtime: WithStore, task: TaskRecord, id: string, body: string): Promise<Comment> =>
  changeBoard(runtime, async (tx) => {
    const before = await findComment(tx, task, id);
    const comment = { ...before, body: checkBody(body), sentAt: null, promptId: null };
    if (comment.body === before.body) return before;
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
  const preface = wellFormed(review.message?.trim() ?? "");
  const markSent = async (tx: Db, started: Started) => {
    const { session, row } = started;
    await review.along?.(tx, { ...started, sent: unsent.length });
    assert(row.input.kind === "prompt", "A review is sent as a prompt.");
    await replaceInInbox(tx, session.id, { ...row, input: { ...row.input, review: { preface } } });
    const sent = { sentAt: Date.now(), promptId: row.entryId };
    // A comment that has been edited in the meantime stays unsent.
    for (const comment of await readComments(tx, task.id))
      if (bodies.get(comment.id) === comment.body) await putComment(tx, { ...comment, ...sent });
  };

  const placed = task.sandboxId
    ? await (await CommentedWork.at(await currentTaskSandbox(runtime, task))).place(unsent)
    : unsent.map((comment) => ({ ...comment, place: { ...comment, outdated: false } }));
  const secrets = await secretsOf(runtime, task.sandboxId);
  const text = reviewMessage(placed, preface, (quote) => secrets.mask(quote));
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
