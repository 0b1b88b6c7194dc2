import assert from "node:assert";
import type { Author, CheckoutState } from "../../core/files.ts";
import { newId } from "../../core/ids.ts";
import type { PackedBlob } from "../../store/files/blobs.ts";
import { type NewCheckpoint, readCheckouts, readOverlay } from "../../store/files/checkpoints.ts";
import type { Checkout } from "../git/checkout.ts";
import { lostHistory } from "../git/pins/pins.ts";
import { commitOf } from "../git/repository.ts";
import { fetchCommits } from "../git/sharing/fetch.ts";
import { cachePerStore } from "../system/runtime.ts";
import type { Sandbox } from "./sandbox.ts";
import { type Base, emptyBase, readBase, Tree } from "./tree.ts";

/** One checkout at one moment. */
export interface Files {
  readonly state: CheckoutState;
  readonly tree: Tree;
}

export interface Checkpoint {
  readonly id: string;
  readonly checkouts: readonly Files[];
}

/** A checkpoint that is not stored yet. */
export interface Draft {
  readonly checkpoint: Checkpoint;
  readonly record: NewCheckpoint;
  readonly blobs: readonly PackedBlob[];
}

const bases = cachePerStore<Base>(8);
const checkpoints = cachePerStore<Checkpoint>(64);

export function filesOf(checkpoint: Checkpoint, checkout: Checkout): Files {
  const files = checkpoint.checkouts[checkout.position];
  assert(files, "A checkpoint has files for each checkout.");
  return files;
}

export async function baseOf(checkout: Checkout, commit: string | null): Promise<Base> {
  if (!commit) return emptyBase;
  const { user } = checkout;
  const explain = async (error: unknown) => {
    throw (await commitOf(user, commit)) ? error : lostHistory(checkout, `it has no ${commit}.`);
  };
  const base = bases(checkout.runtime).get(commit) ?? (await readBase(user, commit).catch(explain));
  bases(checkout.runtime).set(commit, base);
  return base;
}

export async function loadCheckpoint(sandbox: Sandbox, id = sandbox.record.checkpointId): Promise<Checkpoint> {
  const cached = checkpoints(sandbox.runtime).get(id);
  if (cached) {
    // The checkpoint may have been cached while the user's repository was reachable, before the mirror replaced it.
    for (const checkout of sandbox.checkouts)
      if (checkout.isMirrored) await fetchCommits(checkout, filesOf(cached, checkout).state);
    return cached;
  }
  const { db } = sandbox.runtime.store;
  const stored = await readCheckouts(db, id);
  const load = async (checkout: Checkout): Promise<Files> => {
    const part = stored[checkout.position];
    assert(part, "A checkpoint has files for each checkout.");
    const { state } = part;
    await fetchCommits(checkout, state);
    return { state, tree: new Tree(await baseOf(checkout, state.base)).with(await readOverlay(db, part)) };
  };
  return cacheCheckpoint(sandbox, { id, checkouts: await Promise.all(sandbox.checkouts.map(load)) });
}

export function cacheCheckpoint(sandbox: Sandbox, checkpoint: Checkpoint): Checkpoint {
  checkpoints(sandbox.runtime).set(checkpoint.id, checkpoint);
  return checkpoint;
}

/** A checkpoint of `checkouts` that follows `parent`. `blobs` are the new objects that it refers to. */
export function draftOf(
  parent: Checkpoint | undefined,
  checkouts: readonly Files[],
  { blobs = [], author = "session" }: { blobs?: Draft["blobs"]; author?: Author } = {},
): Draft {
  const id = newId();
  const updates = checkouts.map(({ state, tree }, position) => ({
    state,
    changes: (parent?.checkouts[position]?.tree ?? new Tree(tree.base)).overlayUpdatesTo(tree),
  }));
  const record = { id, parentId: parent?.id ?? null, author, checkouts: updates };
  return { checkpoint: { id, checkouts }, record, blobs };
}
