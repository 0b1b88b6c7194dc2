// The local files that a folder starts with when its checkpoint does not know them, as in a new session.
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type BytePath, type LocalRoot, nameOf, parentOf, type Skipped, toText } from "../../../core/files.ts";
import { listSome } from "../../../core/text/text.ts";
import { hashOf } from "../../../store/files/blobs.ts";
import { latestOverlayFrom } from "../../../store/files/checkpoints.ts";
import { getSandbox } from "../../../store/files/sandboxes.ts";
import { areaOf } from "../../checkpoints/areas.ts";
import { scanIgnored } from "../../checkpoints/capture/scan-ignored.ts";
import { walk } from "../../checkpoints/capture/walk.ts";
import { type Files, filesOf, loadCheckpoint } from "../../checkpoints/checkpoint.ts";
import { Sandbox } from "../../checkpoints/sandbox.ts";
import { emptyBase, Tree } from "../../checkpoints/tree.ts";
import { Checkout } from "../../git/checkout.ts";
import { ensureGitDir } from "../../git/git-dir.ts";
import { withMirrors } from "../../git/sharing/mirror.ts";
import type { LocalObjects } from "../../local/objects.ts";
import { excluded } from "../../local/reasons.ts";
import { scanLocal } from "../../local/scan.ts";
import { ScanCache } from "../../local/scan-cache.ts";
import { skippedData } from "../unsaved.ts";
import { neededToRun } from "./needed-to-run.ts";

export interface StartingFiles {
  readonly roots: ReadonlyMap<BytePath, LocalRoot>;
  /** The paths that should have been copied, and could not be. */
  readonly skipped: readonly Skipped[];
}

/** Takes the current local files of a fork's nearest source, or else those of the user's that are needed to run. */
export async function startingFiles(
  sandbox: Sandbox,
  checkout: Checkout,
  wanted: Files,
  objects: LocalObjects,
): Promise<StartingFiles> {
  const found = wanted.state.fresh ? undefined : await ofSource(sandbox, checkout, objects);
  if (!found) return ofUser(checkout, wanted, objects);
  // A fork does not get files from a folder that was created after its moment.
  const hasPlace = (path: BytePath) => !parentOf(path) || wanted.tree.get(parentOf(path))?.kind === "folder";
  return { ...found, roots: new Map([...found.roots].filter(([path]) => hasPlace(path))) };
}

async function ofSource({ runtime, record }: Sandbox, { position }: Checkout, objects: LocalObjects) {
  for (let id = record.sourceId; id; ) {
    const found = await getSandbox(runtime.store.db, id);
    const source = found && new Sandbox(runtime, await withMirrors(runtime, found));
    const checkout = source?.checkouts[position];
    if (!source || !checkout) return undefined;
    const files = filesOf(await loadCheckpoint(source), checkout);
    if (source.hasFolder) {
      await ensureGitDir(checkout, files.state);
      const { ignored } = await walk(checkout, checkout.folder, files);
      const { nodes, skipped } = await scanIgnored({ checkout, root: checkout.folder, objects }, files, ignored);
      return { roots: new Tree(emptyBase, nodes).localRoots(), skipped };
    }
    if (!files.state.partial) return { roots: files.tree.localRoots(), skipped: [] };
    id = source.record.sourceId;
  }
  return undefined;
}

async function ofUser(checkout: Checkout, wanted: Files, objects: LocalObjects): Promise<StartingFiles> {
  const { runtime, record, stateFolder, sandboxId } = checkout;
  const folder = existsSync(record.userFolder) ? record.userFolder : record.repository.path;
  if (!existsSync(join(folder, ".git"))) return { roots: new Map(), skipped: [] };
  const theirs = new Checkout({ runtime, folder, stateFolder, sandboxId, here: true }, { ...record, dir: "" }, 0);
  const { ignored } = await walk(theirs, folder, { state: wanted.state, tree: new Tree(emptyBase) });
  const paths = await neededToRun(theirs, ignored);

  // All new sessions of a folder share one stat cache, so only the first has to read its files.
  const notes = join(objects.home.folder, "folders", hashOf(Buffer.from(folder)));
  const area = { ...(await areaOf(theirs, folder)), cache: ScanCache.at(runtime, `${notes}.stats`) };
  const previous = new Tree(emptyBase, await latestOverlayFrom(runtime.store.db, record.userFolder)).localRoots();
  const isIncluded = (path: BytePath) => checkout.isIncluded(path);
  const { roots, skipped } = await scanLocal(area, objects, paths, { previous, fromUser: true, isIncluded });

  const envFiles = [...ignored].filter((path) => /^\.env(\.|$)/.test(nameOf(path)) && !paths.includes(path));
  if (envFiles.length > 0 && !existsSync(`${notes}.told`)) {
    mkdirSync(dirname(notes), { recursive: true });
    writeFileSync(`${notes}.told`, "");
    const names = listSome(envFiles.sort().map(toText));
    runtime.caller.notify(
      `Sessions do not get your ignored ${names}. To give them a file, name it in .worktreeinclude.`,
    );
  }
  return {
    roots,
    skipped: skippedData(theirs, { ...wanted.state, skipped }).filter(({ reason }) => reason !== excluded),
  };
}
