import { existsSync, lstatSync, mkdirSync, renameSync } from "node:fs";
import { join, relative } from "node:path";
import { type CheckoutState, commitsOf, toBytePath } from "../../core/files.ts";
import { listSome } from "../../core/text.ts";
import type { Checkout } from "../git/checkout.ts";
import { clearWreckage, ensureGitDir, linkFolder } from "../git/git-dir.ts";
import { readHead } from "../git/head.ts";
import { pin } from "../git/pins.ts";
import { dropDeadRefs } from "../git/refs.ts";
import { isInside } from "../system/disk.ts";
import { type Checkpoint, type Draft, draftOf, type Files, filesOf, loadCheckpoint } from "./checkpoint.ts";
import { gitTreeOf } from "./git-tree.ts";
import { BlobBatch } from "./leaf-reader.ts";
import type { SandboxLock } from "./lock.ts";
import type { Sandbox } from "./sandbox.ts";
import { scan } from "./scan.ts";

/** Narrows a capture to the files that a tool writes by itself. */
export interface Writes {
  /** Real, absolute paths. */
  readonly paths: readonly string[];
  readonly when: "before" | "after";
}

/** The folder as a checkpoint that is ready to commit. Undefined if nothing has changed, or there is no folder. */
export async function capture(lock: SandboxLock, writes?: Writes): Promise<Draft | undefined> {
  const { sandbox } = lock;
  if (!sandbox.hasFolder) return undefined;
  const parent = await lock.checkpoint();
  const blobs = new BlobBatch(sandbox.host.store);
  const checkouts: Files[] = [];
  for (const checkout of sandbox.checkouts) {
    const before = filesOf(parent, checkout);
    if (!writes) await clearWreckage(checkout);
    await mendCheckout(checkout, before);
    if (writes) {
      const below = writes.paths.filter((path) => path !== checkout.folder && isInside(checkout.folder, path));
      const only = below.map((path) => toBytePath(relative(checkout.folder, path)));
      checkouts.push(await scan(checkout, checkout.folder, before, { blobs, only, write: writes.when }));
    } else {
      const files = await scan(checkout, checkout.folder, before, { blobs });
      checkouts.push({ ...files, state: await followHead(checkout, files.state) });
    }
    reportSkipped(checkout, before.state, checkouts.at(-1)?.state);
  }
  const same = ({ state, tree }: Files, position: number) =>
    tree === parent.checkouts[position]?.tree && canonical(state) === canonical(parent.checkouts[position].state);
  return checkouts.every(same) ? undefined : draftOf(parent, checkouts, blobs.waiting);
}

/** Captures and commits. Returns the latest checkpoint, new or not. */
export async function save(lock: SandboxLock, writes?: Writes): Promise<Checkpoint> {
  const draft = await capture(lock, writes);
  if (draft) await lock.commit({ draft });
  return lock.checkpoint();
}

/** The files as they are now, for comparing only: nothing is stored, so it needs no lock. */
export async function look(sandbox: Sandbox): Promise<Checkpoint> {
  const latest = await loadCheckpoint(sandbox);
  if (!sandbox.hasFolder) return latest;
  const lookAt = async (checkout: Checkout) => {
    await ensureGitDir(checkout, filesOf(latest, checkout).state);
    return scan(checkout, checkout.folder, filesOf(latest, checkout), {});
  };
  return { id: latest.id, checkouts: await Promise.all(sandbox.checkouts.map(lookAt)) };
}

/** Puts back what the agent's git needs, if the agent or a crash has removed it. */
export async function mendCheckout(checkout: Checkout, files: Files): Promise<void> {
  if (checkout.record.dir) mendFolder(checkout);
  const remade = await ensureGitDir(checkout, files.state);
  linkFolder(checkout, checkout.folder, files.state);
  if (!remade) await dropDeadRefs(checkout);
  if (remade || !existsSync(join(checkout.gitDir, "index"))) await resetIndex(checkout, checkout.folder, files);
}

/** One of several checkouts can go while the sandbox's folder stays. A link in its place must never be followed. */
function mendFolder({ folder }: Checkout): void {
  const stat = lstatSync(folder, { throwIfNoEntry: false });
  if (stat?.isDirectory()) return;
  if (stat) renameSync(folder, `${folder}.found-${Date.now()}`);
  mkdirSync(folder);
}

/** The staging area is not kept, so it starts from HEAD; in a merge, from the files, as `git merge` leaves it. */
export async function resetIndex(checkout: Checkout, root: string, files: Files): Promise<void> {
  if (checkout.here || !checkout.record.repository.gitDir) return;
  const tree = files.state.merging ? (await gitTreeOf(checkout, files)).id : files.state.head;
  await checkout.workTree(root).run(["read-tree", ...(tree ? ["--reset", tree] : ["--empty"])]);
}

/** `state` with the present HEAD, whose commits are pinned first: a crash then leaves only an unused ref. */
async function followHead(checkout: Checkout, state: CheckoutState): Promise<CheckoutState> {
  const now = await readHead(checkout, state);
  const known = commitsOf(state);
  try {
    for (const commit of commitsOf(now)) if (!known.includes(commit)) await pin(checkout, commit, known);
    return now;
  } catch {
    // The files matter more than the commit that they are on, so they are kept on the last one that could be pinned.
    return { ...state, skipped: [...(state.skipped ?? []), { path: ".git", reason: "its HEAD could not be copied" }] };
  }
}

const canonical = (state: CheckoutState) =>
  JSON.stringify(
    Object.entries(state)
      .filter(([, value]) => value !== undefined)
      .sort(([a], [b]) => (a < b ? -1 : 1)),
  );

export function reportSkipped(checkout: Checkout, before: CheckoutState | undefined, after?: CheckoutState): void {
  const known = new Set(before?.skipped?.map(({ path }) => path));
  const fresh = after?.skipped?.filter(({ path }) => !known.has(path)) ?? [];
  const names = fresh.map(({ path, reason }) => `${checkout.display(path)} (${reason})`);
  if (names.length > 0)
    checkout.host.notify(`Skipped by checkpoints, so not forked, rewound or merged: ${listSome(names)}.`);
}
