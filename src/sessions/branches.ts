// What commit, merge and sync have in common.
import { crashPoint } from "../core/crash-point.ts";
import type { Entry } from "../core/entries.ts";
import { OffshootError } from "../core/errors.ts";
import { commitsOf } from "../core/files.ts";
import { clip, titleOf } from "../core/text.ts";
import type { Checkout } from "../sandbox/checkouts/checkout.ts";
import { pin } from "../sandbox/checkouts/pins.ts";
import { checkGit, commitOf } from "../sandbox/checkouts/repository.ts";
import { save } from "../sandbox/checkpoints/capture.ts";
import { draftWith, type Files, filesOf } from "../sandbox/checkpoints/checkpoint.ts";
import { restore } from "../sandbox/checkpoints/restore.ts";
import type { SandboxLock, Transact } from "../sandbox/lock.ts";
import { checkNoMarkers, userCommit, type Work, workOf } from "../sandbox/merging/commits.ts";
import type { PackedBlob } from "../store/blobs.ts";
import type { SessionRecord } from "../store/sessions.ts";
import { readEntries } from "../store/threads.ts";
import type { Runtime } from "./runtime.ts";

export interface SavedWork extends Work {
  readonly checkout: Checkout;
  readonly files: Files;
}

/** Checkpoints the session's folder, and works out what git would commit. Nothing is committed. */
export async function saveWork(runtime: Runtime, session: SessionRecord, lock: SandboxLock): Promise<SavedWork> {
  const checkout = lock.sandbox.main;
  if (checkout.here || !checkout.record.branch) {
    const where = checkout.here ? `works in ${checkout.folder} itself` : "was forked from a folder that is not in git";
    const hint = checkout.here
      ? "Its changes are there already."
      : `Copy what you want from 'offshoot path ${session.name}'.`;
    throw new OffshootError("bad_input", `${session.name} ${where}, so it has no branch.`, hint);
  }
  await checkGit(runtime.env);
  const files = filesOf(await save(lock), checkout);
  await checkNoMarkers(checkout, files, settleHint(session));
  return { checkout, files, ...(await workOf(checkout, files)) };
}

const settleHint = ({ name }: SessionRecord): string =>
  `Have the agent settle them: offshoot run --session ${name} "resolve the conflicts". Or edit them in 'offshoot path ${name}'.`;

/** The commit that holds the work: HEAD if that does already, or else a new one that no ref has yet. */
export async function commitFor(
  runtime: Runtime,
  session: SessionRecord,
  work: SavedWork,
  message?: string,
): Promise<string> {
  if (work.committed) return work.committed;
  const text =
    message ?? work.files.state.merging?.message ?? (await subjectFor(runtime, session, work, work.files.state.head));
  return userCommit(work.checkout, work.tree, work.parents, text);
}

/** The first line of the first prompt since the commit `since`, which is usually what the work is about. */
export async function subjectFor(
  runtime: Runtime,
  session: SessionRecord,
  { checkout, files }: SavedWork,
  since?: string | null,
) {
  const isOwn = since && since !== files.state.base;
  const seconds = isOwn
    ? Number(await checkout.objects.text(["show", "--no-patch", "--no-show-signature", "--format=%ct", since]))
    : 0;
  const isPrompt = (entry: Entry) => entry.kind === "user";
  const prompts = (await readEntries(runtime.store.db, session.threadId)).filter(isPrompt);
  const prompt = prompts.find(({ createdAt }) => createdAt >= (seconds + 1) * 1000) ?? prompts.at(-1);
  return clip(titleOf(prompt?.text ?? "") || `Work of ${session.name}`, 72);
}

export function checkMessage(message: string | undefined): void {
  if (message === undefined || message.trim()) return;
  throw new OffshootError("bad_input", "The commit message is empty.", "Give one, or leave out -m to use the prompt.");
}

/** The branch that the session's work goes to, and its tip. */
export async function targetOf(
  session: SessionRecord,
  checkout: Checkout,
  command: "merge" | "sync",
  given?: string,
): Promise<{ branch: string; tip: string }> {
  const branch = given ?? checkout.record.baseBranch;
  const hint = `Name a branch: offshoot ${command} ${session.name} ${command === "merge" ? "--into" : "--from"} BRANCH`;
  if (branch === null)
    throw new OffshootError(
      "bad_input",
      `${session.name} did not start from a branch, so it has none to land on.`,
      hint,
    );
  const exists = await checkout.user.succeeds(["show-ref", "--verify", "--quiet", `refs/heads/${branch}`]);
  const tip = exists && (await commitOf(checkout.user, `refs/heads/${branch}`));
  if (!tip) throw new OffshootError("not_found", `The repository has no branch '${clip(branch, 80)}'.`, hint);
  if (branch === checkout.record.branch)
    throw new OffshootError("bad_input", `${branch} is the session's own branch.`, hint);
  return { branch, tip };
}

/** Makes `next` the checkout's files and HEAD, after pinning the commits that it names. */
export async function moveTo(
  lock: SandboxLock,
  { checkout, files }: SavedWork,
  next: Files,
  options: { blobs?: readonly PackedBlob[]; transact?: Transact } = {},
): Promise<void> {
  const known = commitsOf(files.state);
  for (const commit of commitsOf(next.state)) if (!known.includes(commit)) await pin(checkout, commit, known);
  crashPoint("commits_pinned");
  await restore(lock, draftWith(await lock.checkpoint(), checkout, next, options.blobs), options.transact);
}

/** The files as they are, with HEAD at the commit that now holds them. */
export const committedAs = ({ state, tree }: Files, head: string): Files => ({
  tree,
  state: { ...state, head, merging: undefined, conflicts: undefined },
});
