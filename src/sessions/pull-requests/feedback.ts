// Gives a session the review comments and failed checks that it has not had. Its conversation is the record of what it
// has had, so no crash repeats one, and a rewind or a stop that takes the prompt back makes them new again.
import { hash } from "node:crypto";
import { advise } from "../../core/caller.ts";
import { conflict } from "../../core/errors.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import type { InboxRow } from "../../core/inbox.ts";
import type { PullRequestStatus } from "../../core/pull-requests.ts";
import { listSome, plural } from "../../core/text/text.ts";
import type { Check, Comment, Forge } from "../../forges/forge.ts";
import { filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { isAncestor } from "../../sandbox/merging/commits.ts";
import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import { getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import type { Db } from "../../store/db/schema.ts";
import { getPush } from "../../store/files/pushes.ts";
import { nameOfDestination } from "../remotes/destination.ts";
import { connectTo } from "../remotes/forge.ts";
import type { Runtime } from "../runtime.ts";
import { withoutClosed } from "./closed.ts";
import { type Feedback, feedbackPrompt, maxFeedback } from "./feedback-prompt.ts";
import { type Report, readReport, saveReport } from "./report.ts";
import { knownPullRequests } from "./status.ts";

export interface FeedbackOptions {
  /** Also takes the comments of people and bots who cannot write to the repository. */
  readonly fromAnyone?: boolean;
  /** Sends it although the session's task is blocked. */
  readonly ignoreBlockers?: boolean;
  readonly signal?: AbortSignal;
}

interface Review extends Report {
  readonly forge: Forge;
  readonly status: PullRequestStatus;
  /** That of its checkout. */
  readonly position: number;
}

/** Returns the stored prompt, for the caller to attach to; or undefined if there is nothing new. */
export async function sendFeedback(
  runtime: Runtime,
  session: SessionRecord,
  { fromAnyone = false, ignoreBlockers, signal }: FeedbackOptions = {},
  alongPrompt?: (tx: Db, row: InboxRow) => Promise<void>,
): Promise<InboxRow | undefined> {
  const { caller, store } = runtime;
  const had = await feedbackHad(store.db, session);
  const reviews: Review[] = [];
  for (const [checkout, known] of await knownPullRequests(runtime, session, signal)) {
    const forge = await connectTo(runtime, known.repository, signal);
    const report = await readReport(forge, known.status.number);
    const { status } = await saveReport(runtime, known, report, { signal });
    if (status.state === "open") await noteOthersCommits(session, checkout, status);
    reviews.push({ ...report, forge, status, position: checkout.position });
  }
  const found: Feedback[] = [];
  for (const review of withoutClosed(caller, reviews, ({ status }) => status))
    found.push(...(await newFeedback(runtime, review, had, fromAnyone)));
  if (found.length === 0) return undefined;

  const secrets = await secretsOf(runtime, session.sandboxId);
  const { text, keys } = feedbackPrompt(found, (each) => secrets.mask(each));
  const along = async (tx: Db, row: InboxRow) => {
    const others = await feedbackHad(tx, session, row.entryId);
    if (keys.some((key) => others.has(key)))
      throw conflict(`${session.name} has just been given that feedback.`, "Ask again once it has acted on it.");
    await alongPrompt?.(tx, row);
  };
  const row = await runtime.runs.accept(
    session,
    { kind: "prompt", text, feedback: keys, ignoreBlockers, along },
    caller,
  );
  if (keys.length < found.length)
    caller.notify(`${found.length - keys.length} more did not fit. Ask again after this run.`);
  return row;
}

/** The inbox is read first, since a prompt moves from there to the thread. */
async function feedbackHad(db: Db, session: SessionRecord, exceptEntryId?: string): Promise<Set<string>> {
  const queued = (await readInbox(db, session.id)).filter(({ entryId }) => entryId !== exceptEntryId);
  const entries = await readEntries(db, ((await getSession(db, { id: session.id })) ?? session).threadId);
  const bodies = [...queued.flatMap(({ input }) => (input.kind === "prompt" ? input.message : [])), ...entries];
  return new Set(bodies.flatMap((body) => (body.kind === "user" && body.feedback) || []));
}

async function newFeedback(
  runtime: Runtime,
  { forge, status, position, ...report }: Review,
  had: ReadonlySet<string>,
  fromAnyone: boolean,
): Promise<Feedback[]> {
  // A repository's name can change, and a comment that has been edited is new.
  const keyOfComment = ({ id, body }: Comment) => `${position} ${id} ${hash("sha256", body).slice(0, 12)}`;
  const keyOfCheck = ({ id }: Check) => `${position} check ${id}`;
  const unseen = report.comments.filter((comment) => comment.body.trim() && !had.has(keyOfComment(comment)));
  const comments = fromAnyone ? unseen : await byWriters(runtime, forge, unseen);
  const found: Feedback[] = comments.map((comment) => ({ key: keyOfComment(comment), pull: status, comment }));
  const failed = report.checks.filter((check) => check.state === "failed" && !had.has(keyOfCheck(check)));
  for (const [index, check] of failed.entries()) {
    const log = index < maxFeedback.logs ? await forge.logOf(check) : undefined;
    found.push({ key: keyOfCheck(check), pull: status, check, log });
  }
  return found;
}

/** The comments may be about lines that the session does not have. */
async function noteOthersCommits({ name }: SessionRecord, checkout: Checkout, { url, commit }: PullRequestStatus) {
  const { runtime, sandboxId } = checkout;
  const push = await getPush(runtime.store.db, checkout);
  if (!push || push.commit === commit) return;
  const sandbox = await openSandbox(runtime, sandboxId);
  const { head } = filesOf(await loadCheckpoint(sandbox), checkout).state;
  if (head && (await isAncestor(checkout, commit, head))) return;
  const sync = action("sync", name, nameOfDestination(push));
  advise(runtime.caller, phrase`${url} has commits that ${name} lacks. ${sync} brings them in.`);
}

/** Anyone can comment on a public repository, and a comment can tell a model what to do. */
async function byWriters({ caller }: Runtime, forge: Forge, comments: readonly Comment[]): Promise<Comment[]> {
  const outsiders: string[] = [];
  for (const author of new Set(comments.map((comment) => comment.author)))
    if (!(await forge.canWrite(author))) outsiders.push(author);
  const kept = comments.filter(({ author }) => !outsiders.includes(author));
  const leftOut = `${plural(comments.length - kept.length, "comment")} by ${listSome(outsiders, 5)}`;
  if (outsiders.length > 0)
    advise(
      caller,
      phrase`Left out: ${leftOut}, who cannot write to the repository. ${option("fromAnyone")} takes those too.`,
    );
  return kept;
}
