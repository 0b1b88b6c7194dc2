import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative } from "node:path";
import { refused } from "../core/errors.ts";
import {
  ancestorsOf,
  type BytePath,
  type CheckoutState,
  isWithin,
  ownBranch,
  toBytePath,
  toText,
} from "../core/files.ts";
import { option, phrase } from "../core/hints/phrase.ts";
import { newId } from "../core/ids.ts";
import { isInside } from "../core/paths.ts";
import { decodeText, formatBytes, plural } from "../core/text/text.ts";
import type { Db } from "../store/db/schema.ts";
import { BlobBatch } from "../store/files/batch.ts";
import type { Repository } from "../store/files/repositories.ts";
import { insertSandbox, type SandboxRecord } from "../store/files/sandboxes.ts";
import { scan } from "./checkpoints/capture/scan.ts";
import { walk } from "./checkpoints/capture/walk.ts";
import { baseOf, type Draft, draftOf, type Files } from "./checkpoints/checkpoint.ts";
import { readGitState } from "./checkpoints/git/git-state.ts";
import { Sandbox } from "./checkpoints/sandbox.ts";
import { reportSkipped } from "./checkpoints/skipped.ts";
import { Tree } from "./checkpoints/tree.ts";
import { notStrictHere } from "./folders/commands/strict.ts";
import type { Checkout } from "./git/checkout.ts";
import { Git } from "./git/git.ts";
import { ensureGitDir } from "./git/git-dir.ts";
import { readHead } from "./git/head.ts";
import { pin } from "./git/pins/pins.ts";
import { uncommittedPaths } from "./git/repository.ts";
import { isEnvironment, isLinkedWorkTree } from "./local/classes.ts";
import { LocalObjects } from "./local/objects.ts";
import { ownFolders } from "./system/location.ts";
import type { SandboxRuntime } from "./system/runtime.ts";

const maxUntrackedFilesHere = 50_000;
export const maxUntrackedBytesHere = 1024 ** 3;

/** What a new sandbox's checkout starts from. */
export interface CheckoutSource {
  readonly repository: Repository;
  readonly userFolder: string;
  /** Null for a plain folder, or for the user's own folder in a repository with no commit. */
  readonly commit: string | null;
  /** The commit that the work started from, if `commit` already holds some of it. */
  readonly began?: string;
  readonly baseBranch: string | null;
  readonly branch: string | null;
  /** The user's uncommitted paths to copy into the checkout. */
  readonly bring?: readonly BytePath[];
  /** The checkout's path in the sandbox's folder, if there are several. */
  readonly dir?: string;
}

export interface NewSandbox {
  readonly record: SandboxRecord;
  readonly draft?: Draft;
  /** Writes what must commit with the sandbox. */
  along?(tx: Db, sandboxId: string): Promise<void>;
}

/** Stores a planned sandbox. One that a strictly isolating process makes is strict in every other too. */
export const storeSandbox = (runtime: SandboxRuntime, tx: Db, record: SandboxRecord): Promise<void> =>
  insertSandbox(tx, runtime.strict ? { ...record, isStrict: true } : record);

/** Plans a sandbox with its own folder, which is not written yet. `folder` is relative to the root of all folders. */
export async function planSandbox(
  runtime: SandboxRuntime,
  { id, folder }: { id: string; folder: string },
  sources: readonly CheckoutSource[],
): Promise<NewSandbox> {
  const blobs = new BlobBatch(runtime.store);
  const objects = await LocalObjects.open(runtime, blobs);
  const checkouts: Files[] = [];
  for (const source of sources) {
    // Uncommitted work is read where it lies, as if the session worked there.
    const theirs = new Sandbox(runtime, recordOf(id, source.userFolder, true, [{ ...source, dir: "" }])).main;
    const start = await initialFiles(theirs, source.commit);
    const files = source.bring?.length
      ? await scan(theirs, theirs.folder, start, { objects, only: source.bring, workOnly: true })
      : start;
    reportSkipped(theirs, undefined, files.state);
    checkouts.push({ tree: files.tree, state: { ...start.state, began: source.began, fresh: true } });
  }
  const draft = draftOf(undefined, checkouts, { blobs: blobs.waiting });
  return { draft, record: recordOf(id, folder, false, sources, draft.checkpoint.id) };
}

/** Plans a sandbox whose folder is the user's own. Its first checkpoint is all that differs from HEAD there. */
export async function planSandboxHere(
  runtime: SandboxRuntime,
  id: string,
  source: CheckoutSource,
): Promise<NewSandbox> {
  if (runtime.strict) throw notStrictHere();
  const folder = source.userFolder;
  const checkout = new Sandbox(runtime, recordOf(id, folder, true, [source])).main;
  const start = await initialFiles(checkout, source.commit);
  await ensureGitDir(checkout, start.state);
  await walk(checkout, folder, start, {
    onUntracked: sizeGuard(folder, (await checkout.fileSettings()).limits.fileBytes),
  });

  const dirty = new Set(source.repository.gitDir ? await uncommittedPaths(Git.in(folder, runtime.caller.env)) : []);
  const { objects: committed, gitlinks } = start.tree.base;
  const isPristine = (path: BytePath) => (committed.has(path) || isWithin(gitlinks, path)) && !isWithin(dirty, path);
  const blobs = new BlobBatch(runtime.store);
  const objects = await LocalObjects.open(runtime, blobs);
  const { state: scanned, tree } = await scan(checkout, folder, start, { objects, isPristine });
  reportSkipped(checkout, undefined, scanned);
  const onHead = { ...(await readHead(checkout, scanned)), merging: undefined };
  const state = { ...onHead, git: await readGitState(checkout, onHead, objects) };
  await objects.sync();
  const draft = draftOf(undefined, [{ tree, state }], { blobs: blobs.waiting, author: "outside" });
  const record = recordOf(id, folder, true, [source], draft.checkpoint.id);
  return { draft, record: { ...record, written: { stamp: newId(), notes: [] } } };
}

/** Plans a sandbox that starts from one of `source`'s checkpoints. It copies nothing. */
export function planFork(
  source: Sandbox,
  checkpointId: string,
  to: { id: string; folder: string; branch: string },
): NewSandbox {
  const checkouts = source.record.checkouts.map((checkout, position) => ({
    ...checkout,
    branch: checkout.repository.gitDir && (position === 0 ? to.branch : `${to.branch}-${position + 1}`),
    published: null,
    // All that a session did in the user's own folder is their uncommitted work, which its fork copies.
    broughtCheckpointId: source.record.here ? checkpointId : checkout.broughtCheckpointId,
  }));
  const { id, folder } = to;
  const unwritten = { port: null, written: null, pending: null, isStrict: source.isStrict || undefined };
  return { record: { id, folder, here: false, sourceId: source.record.id, checkpointId, checkouts, ...unwritten } };
}

async function initialFiles(checkout: Checkout, commit: string | null): Promise<Files> {
  if (commit) await pin(checkout, commit, [commit]);
  const ref = checkout.record.repository.gitDir && ownBranch;
  const state: CheckoutState = { base: commit, head: commit, ref, partial: true };
  return { state, tree: new Tree(await baseOf(checkout, commit)) };
}

export function recordOf(
  id: string,
  folder: string,
  here: boolean,
  sources: readonly CheckoutSource[],
  checkpointId = "",
) {
  const checkouts = sources.map(({ repository, userFolder, baseBranch, branch, bring, dir = "" }) => ({
    dir,
    repository,
    userFolder,
    branch,
    baseBranch,
    published: null,
    broughtCheckpointId: bring?.length ? checkpointId : null,
    includeRules: includeRulesIn(userFolder),
  }));
  return { id, folder, here, checkpointId, checkouts, sourceId: null, port: null, written: null, pending: null };
}

function includeRulesIn(folder: string): string {
  const file = join(folder, ".worktreeinclude");
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return "";
  return decodeText(readFileSync(file)).replace(/\r\n?/g, "\n").replaceAll("\0", "");
}

export function holdsHome({ caller }: Pick<SandboxRuntime, "caller">, folder: string): boolean {
  const home = caller.env.HOME || homedir();
  return isInside(folder, existsSync(home) ? realpathSync(home) : home);
}

/** Refuses a folder that is plainly no project, before anything in it is read. */
export function checkFolderHere(runtime: SandboxRuntime, folder: string): void {
  const refusal = (why: string, hint: string) =>
    refused(phrase`${option("here")} will not work in ${folder}: ${why}.`, hint);
  if (holdsHome(runtime, folder))
    throw refusal("it would checkpoint your whole home folder", "Go into one project's folder, and run it there.");
  if (isInside(folder, runtime.home))
    throw refusal("Offshoot's own store is inside it", "Set OFFSHOOT_HOME to a folder outside it.");
  if (ownFolders(runtime).some((own) => isInside(folder, own)))
    throw refusal("other sessions' folders are kept inside it", "Set 'folders' in your config to a folder outside it.");
}

/** The user's uncommitted paths, without Python environments, other worktrees, and our own folders. */
export async function uncommittedWork(runtime: SandboxRuntime, folder: string): Promise<BytePath[]> {
  const noWork = new Set(ownFolders(runtime).map((own) => toBytePath(relative(folder, own))));
  const paths = await uncommittedPaths(Git.in(folder, runtime.caller.env));
  const all = new Set([...paths, ...paths.flatMap(ancestorsOf)]);
  for (const path of all) if (isEnvironment((name) => all.has(`${path}/${name}`))) noWork.add(path);
  for (const path of paths) if (isLinkedWorkTree(join(folder, toText(path)))) noWork.add(path);
  return paths.filter((path) => !isWithin(noWork, path));
}

function sizeGuard(folder: string, maxFileBytes: number) {
  let [files, bytes] = [0, 0];
  return (stat: { size: number }) => {
    files += 1;
    // A file over the size limit is skipped, so it costs nothing.
    if (stat.size <= maxFileBytes) bytes += stat.size;
    if (files <= maxUntrackedFilesHere && bytes <= maxUntrackedBytesHere) return;
    const limit =
      files > maxUntrackedFilesHere ? plural(maxUntrackedFilesHere, "file") : formatBytes(maxUntrackedBytesHere);
    throw refused(
      phrase`${folder} is too large for ${option("here")}: it holds more than ${limit} that git neither tracks nor ignores.`,
      "Name the large folders in a .gitignore there, or work in a smaller folder.",
    );
  };
}
