import assert from "node:assert";
import type { CheckoutState } from "../../core/files.ts";
import { newId } from "../../core/ids.ts";
import type { PackedBlob } from "../../store/files/blobs.ts";
import { type CheckpointRecord, readCheckpointChain } from "../../store/files/checkpoints.ts";
import type { Checkout } from "../git/checkout.ts";
import { obtainCommits } from "../git/obtain.ts";
import { hostCache } from "../system/host.ts";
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
  readonly record: CheckpointRecord;
  readonly blobs: readonly PackedBlob[];
}

const bases = hostCache<Base>(8);
const checkpoints = hostCache<Checkpoint>(64);

export function filesOf(checkpoint: Checkpoint, checkout: Checkout): Files {
  const files = checkpoint.checkouts[checkout.position];
  assert(files, "A checkpoint has files for each checkout.");
  return files;
}

export async function baseOf(checkout: Checkout, commit: string | null): Promise<Base> {
  if (!commit) return emptyBase;
  const base = bases(checkout.host).get(commit) ?? (await readBase(checkout.user, commit));
  bases(checkout.host).set(commit, base);
  return base;
}

export async function loadCheckpoint(sandbox: Sandbox, id = sandbox.record.checkpointId): Promise<Checkpoint> {
  const cached = checkpoints(sandbox.host).get(id);
  if (cached) {
    // It may have been read when the user's repository was within reach, and now have a mirror.
    for (const checkout of sandbox.checkouts)
      if (checkout.isMirrored) await obtainCommits(checkout, filesOf(cached, checkout).state);
    return cached;
  }
  const chain = await readCheckpointChain(sandbox.host.store.db, id);
  const load = async (checkout: Checkout): Promise<Files> => {
    const deltas = chain.flatMap((record) => record.checkouts[checkout.position] ?? []);
    const state = deltas.at(-1)?.state;
    assert(state, "A checkpoint has files for each checkout.");
    await obtainCommits(checkout, state);
    return { state, tree: new Tree(await baseOf(checkout, state.base)).with(deltas.flatMap((delta) => delta.changes)) };
  };
  return remember(sandbox, { id, checkouts: await Promise.all(sandbox.checkouts.map(load)) });
}

export function remember(sandbox: Sandbox, checkpoint: Checkpoint): Checkpoint {
  checkpoints(sandbox.host).set(checkpoint.id, checkpoint);
  return checkpoint;
}

/** A checkpoint of `checkouts`, recorded as changes against `parent`, or against the bases if there is none. */
export function draftOf(
  parent: Checkpoint | undefined,
  checkouts: readonly Files[],
  blobs: Draft["blobs"] = [],
): Draft {
  const id = newId();
  const deltas = checkouts.map(({ state, tree }, position) => ({
    state,
    changes: (parent?.checkouts[position]?.tree ?? new Tree(tree.base)).changesTo(tree),
  }));
  return { checkpoint: { id, checkouts }, record: { id, parentId: parent?.id ?? null, checkouts: deltas }, blobs };
}

/** `draftOf`, with one checkout changed. */
export const draftWith = (parent: Checkpoint, checkout: Checkout, files: Files, blobs?: Draft["blobs"]): Draft =>
  draftOf(parent, parent.checkouts.with(checkout.position, files), blobs);
