import { existsSync, lstatSync, mkdirSync, renameSync } from "node:fs";
import { join, relative } from "node:path";
import { type Author, type BytePath, type CheckoutState, toBytePath } from "../../../core/files.ts";
import { isInside } from "../../../core/paths.ts";
import { BlobBatch } from "../../../store/files/batch.ts";
import type { Checkout } from "../../git/checkout.ts";
import { discardCorruptGitDir, ensureGitDir, ensureGitLink, needsRestoring } from "../../git/git-dir.ts";
import { readHead } from "../../git/head.ts";
import { inheritedAfter, landedAfter } from "../../git/inherited.ts";
import { pinNewCommits } from "../../git/pins/pins.ts";
import { dropDeadRefs } from "../../git/refs.ts";
import { shareRules } from "../../git/user/info-rules.ts";
import { decidesClasses } from "../../local/classes.ts";
import { LocalObjects } from "../../local/objects.ts";
import { headNotCopied } from "../../local/reasons.ts";
import { type Checkpoint, type Draft, draftOf, type Files, filesOf, loadCheckpoint } from "../checkpoint.ts";
import { readGitState, resetIndex, restoreGitState } from "../git/git-state.ts";
import type { SandboxLock } from "../lock.ts";
import type { Sandbox } from "../sandbox.ts";
import { reportSkipped } from "../skipped.ts";
import { scan } from "./scan.ts";
import { SecretCopies } from "./secret-copies.ts";
import { leftOutOfWork } from "./walk.ts";

export interface CaptureOptions {
  /** Limits the scan to the files that a tool wrote itself, given as real, absolute paths. */
  readonly paths?: readonly string[];
  /** Who made the changes. The default is somebody outside the session. */
  readonly author?: Author;
}

/** Scans the folder into a checkpoint that is ready to commit. Undefined if nothing has changed or there is no folder. */
export async function capture(lock: SandboxLock, options: CaptureOptions = {}): Promise<Draft | undefined> {
  const { sandbox } = lock;
  const { author = "outside" } = options;
  if (!sandbox.hasFolder) return undefined;
  const parent = await lock.checkpoint();
  const blobs = new BlobBatch(sandbox.runtime.store);
  const objects = await LocalObjects.open(sandbox.runtime, blobs);
  const checkouts: Files[] = [];
  for (const checkout of sandbox.checkouts) {
    const before = filesOf(parent, checkout);
    const paths = options.paths && pathsIn(checkout, options.paths);
    const only = before.state.partial || paths?.some(decidesClasses) ? undefined : paths;
    if (!only) await discardCorruptGitDir(checkout);
    await repairCheckout(checkout, before);
    const { tree, state } = await scan(checkout, checkout.folder, before, { objects, only });
    if (!only) shareRules(checkout, leftOutOfWork(checkout, { tree, state }));
    const after = only ? state : await withGit(checkout, { state, tree: before.tree }, objects, author);
    checkouts.push({ tree, state: after });
    reportSkipped(checkout, before.state, after);
  }
  await objects.sync();
  const same = ({ state, tree }: Files, position: number) =>
    tree === parent.checkouts[position]?.tree && canonical(state) === canonical(parent.checkouts[position].state);
  if (checkouts.every(same)) return undefined;
  return draftOf(parent, checkouts, { blobs: blobs.waiting, author });
}

const pathsIn = ({ folder }: Checkout, paths: readonly string[]): BytePath[] =>
  paths.filter((path) => path !== folder && isInside(folder, path)).map((path) => toBytePath(relative(folder, path)));

/** Captures and commits. Returns the latest checkpoint, new or not. */
export async function save(lock: SandboxLock, options?: CaptureOptions): Promise<Checkpoint> {
  const draft = await capture(lock, options);
  if (draft) await lock.commit({ draft });
  return lock.checkpoint();
}

/** Scans the files for a comparison. Nothing is stored, so no lock is needed. `objects` receives the new trees. */
export async function previewCheckpoint(sandbox: Sandbox, objects?: LocalObjects): Promise<Checkpoint> {
  const latest = await loadCheckpoint(sandbox);
  if (!sandbox.hasFolder) return latest;
  const preview = async (checkout: Checkout): Promise<Files> => {
    await ensureGitDir(checkout, filesOf(latest, checkout).state);
    const { tree, state } = await scan(checkout, checkout.folder, filesOf(latest, checkout), { objects });
    if (!objects || !checkout.here) return { tree, state };
    return { tree, state: { ...state, git: await readGitState(checkout, state, objects) } };
  };
  return { id: latest.id, checkouts: await Promise.all(sandbox.checkouts.map(preview)) };
}

export async function repairCheckout(checkout: Checkout, files: Files): Promise<void> {
  if (checkout.record.dir) repairFolder(checkout);
  await ensureGitDir(checkout, files.state);
  ensureGitLink(checkout, checkout.folder);
  if (needsRestoring(checkout)) await restoreGitState(checkout, checkout.folder, files);
  shareRules(checkout, leftOutOfWork(checkout, files));
  await dropDeadRefs(checkout);
  if (!existsSync(join(checkout.gitDir, "index"))) await resetIndex(checkout, checkout.folder, files);
}

/** One of several checkouts can be deleted while the sandbox's folder stays. A link in its place is never followed. */
function repairFolder({ folder }: Checkout): void {
  const stat = lstatSync(folder, { throwIfNoEntry: false });
  if (stat?.isDirectory()) return;
  if (stat) renameSync(folder, `${folder}.found-${Date.now()}`);
  mkdirSync(folder);
}

/** Adds the git state. `tree` is the last checkpoint's, which still has the files that a stash has since removed. */
async function withGit(checkout: Checkout, { state: before, tree }: Files, objects: LocalObjects, author: Author) {
  const state = await followHead(checkout, before, author);
  // If HEAD could not be pinned, the git directory that names it is not stored either.
  if (state.skipped !== before.skipped) return state;
  const copies = new SecretCopies(checkout, checkout.folder, tree);
  return { ...state, git: await readGitState(checkout, state, objects, copies) };
}

/** Returns `state` with the current HEAD. Its commits are pinned first, so a crash leaves only an unused ref. */
async function followHead(checkout: Checkout, state: CheckoutState, author: Author): Promise<CheckoutState> {
  const moved = await readHead(checkout, state);
  try {
    const inherited = await inheritedAfter(checkout, state, moved, author);
    const now = { ...moved, inherited, landed: landedAfter(checkout, state, moved) };
    await pinNewCommits(checkout, state, now);
    return now;
  } catch {
    // The files matter more than their commit, so they are saved on the last commit that could be pinned.
    return { ...state, skipped: [...(state.skipped ?? []), { path: ".git", reason: headNotCopied }] };
  }
}

const canonical = (state: CheckoutState) =>
  JSON.stringify(
    Object.entries(state)
      .filter(([, value]) => value !== undefined)
      .sort(([a], [b]) => (a < b ? -1 : 1)),
  );
