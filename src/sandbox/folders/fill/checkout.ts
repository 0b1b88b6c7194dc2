import type { Skipped } from "../../../core/files.ts";
import { listWithReasons } from "../../../core/text/text.ts";
import type { BlobBatch } from "../../../store/files/batch.ts";
import { scan } from "../../checkpoints/capture/scan.ts";
import { leftOutOfWork } from "../../checkpoints/capture/walk.ts";
import type { Files } from "../../checkpoints/checkpoint.ts";
import { readGitState, restoreGitState } from "../../checkpoints/git/git-state.ts";
import { restoreNested } from "../../checkpoints/restore/nested.ts";
import type { Sandbox } from "../../checkpoints/sandbox.ts";
import { markUnwritten, uniqueByPath, withUnwritten } from "../../checkpoints/skipped.ts";
import type { Checkout } from "../../git/checkout.ts";
import { clearGitLocks, ensureGitDir, ensureGitLink, markRestored } from "../../git/git-dir.ts";
import { writeHead } from "../../git/head.ts";
import { shareRules } from "../../git/user/info-rules.ts";
import { LocalObjects } from "../../local/objects.ts";
import { notStored } from "../../local/reasons.ts";
import { fillLocal } from "./local-files.ts";
import { type StartingFiles, startingFiles } from "./starting-files.ts";
import { checkOut, makeFolders, setFolderModes, writeRaw } from "./work-files.ts";

interface Filled {
  /** What the folder holds now. */
  readonly files: Files;
  /** Whether the folder has all the local files of its checkpoint, and so needs no setup. */
  readonly isExact: boolean;
  /** What is missing from the folder, in sentences. */
  readonly notes: readonly string[];
}

const notOfThatMoment =
  "Its checkpoint does not hold all ignored files, such as installed packages, so those in this folder are not of that moment.";

/** Writes one checkout into the empty folder `root`: its work files, its local files and its git state. */
export async function fillCheckout(
  sandbox: Sandbox,
  checkout: Checkout,
  root: string,
  wanted: Files,
  blobs: BlobBatch,
): Promise<Filled> {
  const { fresh, partial, head, base } = wanted.state;
  const objects = await LocalObjects.open(checkout.runtime, blobs);
  const isNewGitDir = await ensureGitDir(checkout, wanted.state);
  clearGitLocks(checkout);
  const [work, { starting, ...local }] = await writeFiles(sandbox, checkout, root, wanted, objects);
  if (fresh && head === base && checkout.record.repository.gitDir) {
    if (!isNewGitDir) await writeHead(checkout, wanted.state);
    markRestored(checkout);
  } else await restoreGitState(checkout, root, work.files);
  const lost = fresh ? [] : await restoreNested(checkout, root, work.files.tree);
  setFolderModes(root, work.files);

  const written = withUnwritten(local.files, wanted.state.skipped ?? []);
  const scanned = await scan(checkout, root, written, { objects, written: work.leaves });
  shareRules(checkout, leftOutOfWork(checkout, scanned));
  const state = { ...scanned.state, git: await readGitState(checkout, scanned.state, objects) };
  const files = markUnwritten({ tree: scanned.tree, state }, [...work.skipped, ...lost]);
  ensureGitLink(checkout, root);
  await objects.sync();

  const sentence = (start: string, items: readonly Skipped[]) =>
    items.length > 0 ? [`${start}: ${listWithReasons(uniqueByPath(items), { display: checkout.display })}.`] : [];
  // A local path that an earlier folder lacked may have been written this time.
  const inexact = wanted.state.skipped?.filter(({ reason }) => reason !== notStored) ?? [];
  const absent = [...local.missing, ...inexact.filter(({ local, limit }) => local && limit)];
  const missing = [...inexact, ...work.skipped, ...local.missing, ...lost];
  return {
    files,
    isExact: !partial && absent.length === 0,
    notes: [
      ...sentence("Missing from this folder, or older than they were", missing),
      ...sentence("Not copied into this folder", starting.skipped),
      ...(!fresh && starting.roots.size > 0 ? [notOfThatMoment] : []),
      ...work.notes,
    ],
  };
}

/** Git or this thread writes the work files, while the other threads write the local files. */
async function writeFiles(sandbox: Sandbox, checkout: Checkout, root: string, wanted: Files, objects: LocalObjects) {
  const { fresh, partial } = wanted.state;
  const finding = async () => (partial ? startingFiles(sandbox, checkout, wanted, objects) : noStartingFiles);
  const writeLocal = async (files: Files, starting: StartingFiles) => {
    await objects.blobs?.flush();
    return { starting, ...(await fillLocal(checkout, root, files, { objects, starting: starting.roots })) };
  };
  if (fresh) {
    const [work, starting] = await both(checkOut(checkout, root, wanted, objects), finding());
    return [work, await writeLocal(work.files, starting)] as const;
  }
  const folders = makeFolders(root, wanted);
  const local = finding().then((starting) => writeLocal(wanted, starting));
  return both(writeRaw(checkout, root, wanted, folders), local);
}

const noStartingFiles: StartingFiles = { roots: new Map(), skipped: [] };

/** As `Promise.all`, but after a failure it waits for the other, which must not keep writing into a deleted folder. */
async function both<One, Other>(one: Promise<One>, other: Promise<Other>): Promise<[One, Other]> {
  await Promise.allSettled([one, other]);
  return Promise.all([one, other]);
}
