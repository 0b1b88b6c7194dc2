// What commit, merge and sync have in common.
import { crashPoint } from "../../core/crash-point.ts";
import type { Entry } from "../../core/entries.ts";
import { OffshootError } from "../../core/errors.ts";
import { commitsOf } from "../../core/files.ts";
import { clip, titleOf } from "../../core/text.ts";
import { save } from "../../sandbox/checkpoints/capture.ts";
import { draftOf, type Files, filesOf } from "../../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock, Transact } from "../../sandbox/checkpoints/lock.ts";
import { restore } from "../../sandbox/checkpoints/restore.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { pin } from "../../sandbox/git/pins.ts";
import { checkGit, commitOf } from "../../sandbox/git/repository.ts";
import { checkNoMarkers, userCommit, type Work, workOf } from "../../sandbox/merging/commits.ts";
import type { PackedBlob } from "../../store/files/blobs.ts";
import type { SessionRecord } from "../../store/sessions.ts";
import { readEntries } from "../../store/threads.ts";
import type { Runtime } from "../runtime.ts";

export interface SavedWork extends Work {
  readonly checkout: Checkout;
  readonly files: Files;
}

/** Whose work it is: a session's, or a task's. */
export interface Owner {
  readonly name: string;
  /** A commit's subject, for the work done since the commit `since`. */
  subject(work: SavedWork, since?: string | null): Promise<string>;
  /** The session to name in the commands that hints give. */
  readonly sessionName: string;
}

export const ownerOf = (runtime: Runtime, session: SessionRecord): Owner => ({
  name: session.name,
  sessionName: session.name,
  subject: (work, since) => subjectFor(runtime, session, work, since),
});

/** Checkpoints the folder, and works out what git would commit in each checkout. Nothing is committed. */
export async function saveWork({ name, sessionName }: Owner, lock: SandboxLock): Promise<[SavedWork, ...SavedWork[]]> {
  const { main, checkouts, host } = lock.sandbox;
  if (main.here || !main.record.branch) {
    const where = main.here ? `works in ${main.folder} itself` : "was forked from a folder that is not in git";
    const hint = main.here
      ? "Its changes are there already."
      : `Copy what you want from 'offshoot path ${sessionName}'.`;
    throw new OffshootError("bad_input", `${name} ${where}, so it has no branch.`, hint);
  }
  await checkGit(host.env);
  const checkpoint = await save(lock);
  const saved = async (checkout: Checkout) => {
    const files = filesOf(checkpoint, checkout);
    await checkNoMarkers(checkout, files, settleHint(sessionName));
    return { checkout, files, ...(await workOf(checkout, files)) };
  };
  const works: [SavedWork, ...SavedWork[]] = [await saved(main)];
  for (const checkout of checkouts.slice(1)) works.push(await saved(checkout));
  return works;
}

const settleHint = (name: string): string =>
  `Have the agent settle them: offshoot run --session ${name} "resolve the conflicts". Or edit them in 'offshoot path ${name}'.`;

/** The commit that holds the work: HEAD if that does already, or else a new one that no ref has yet. */
export async function commitFor(owner: Owner, work: SavedWork, message?: string): Promise<string> {
  if (work.committed) return work.committed;
  const { merging, head } = work.files.state;
  const text = message ?? merging?.message ?? (await owner.subject(work, head));
  return userCommit(work.checkout, work.tree, work.parents, text);
}

/** The first line of the first prompt since the commit `since`, which is usually what the work is about. */
async function subjectFor(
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
  throw new OffshootError("bad_input", "The commit message is empty.", "Say in a few words what the work does.");
}

/** The branch that the session's work goes to, and its tip. */
export async function targetOf(
  { name, sessionName }: Owner,
  checkout: Checkout,
  command: "merge" | "sync",
  given?: string,
): Promise<{ branch: string; tip: string }> {
  if (checkout.isMirrored) {
    const message = `${checkout.record.userFolder} is not on this machine, and ${command} needs its branches.`;
    throw new OffshootError(
      "not_a_repository",
      message,
      `Run 'offshoot ${command} ${sessionName}' on a machine that has it.`,
    );
  }
  const branch = given ?? checkout.record.baseBranch;
  const hint = `Name a branch: offshoot ${command} ${sessionName} ${command === "merge" ? "--into" : "--from"} BRANCH`;
  if (branch === null)
    throw new OffshootError("bad_input", `${name} did not start from a branch, so it has none to land on.`, hint);
  const exists = await checkout.user.succeeds(["show-ref", "--verify", "--quiet", `refs/heads/${branch}`]);
  const tip = exists && (await commitOf(checkout.user, `refs/heads/${branch}`));
  if (!tip)
    throw new OffshootError(
      "not_found",
      `${checkout.record.dir || "The repository"} has no branch '${clip(branch, 80)}'.`,
      hint,
    );
  if (branch === checkout.record.branch)
    throw new OffshootError("bad_input", `${branch} is the session's own branch.`, hint);
  return { branch, tip };
}

/** A checkout, and what its files and HEAD are to become. */
export interface Move {
  readonly work: SavedWork;
  readonly next: Files;
}

/** Makes all the moves in one checkpoint, after pinning the commits that they name. */
export async function moveTo(
  lock: SandboxLock,
  moves: readonly Move[],
  options: { blobs?: readonly PackedBlob[]; transact?: Transact } = {},
): Promise<void> {
  if (moves.length === 0) return;
  const now = await lock.checkpoint();
  const checkouts = [...now.checkouts];
  for (const { work, next } of moves) {
    const known = commitsOf(work.files.state);
    for (const commit of commitsOf(next.state)) if (!known.includes(commit)) await pin(work.checkout, commit, known);
    checkouts[work.checkout.position] = next;
  }
  crashPoint("commits_pinned");
  await restore(lock, draftOf(now, checkouts, { blobs: options.blobs }), { transact: options.transact });
}

/** The move that puts HEAD at the commit which holds the work, unless it is there. */
export const committing = (work: SavedWork, head: string): Move[] =>
  work.committed ? [] : [{ work, next: committedAs(work.files, head) }];

/** Several checkouts' branches, in words. */
export const naming = (branches: readonly (string | null)[]): string => [...new Set(branches)].join(", ");

/** The files as they are, with HEAD at the commit that now holds them. */
export const committedAs = ({ state, tree }: Files, head: string): Files => ({
  tree,
  state: { ...state, head, merging: undefined, conflicts: undefined },
});
