// Which sandboxes' work is all merged. It is recorded, so that a list need not work out each diff.
import { createHash } from "node:crypto";
import { isLeaf } from "../../core/files.ts";
import { groupBy, groupsOf } from "../../core/groups.ts";
import { putRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { readCheckouts, readOverlay, type StoredCheckout } from "./checkpoints.ts";
import { currentCheckpointId } from "./sandboxes.ts";

/** A commit that has the work, on a branch of the user's. */
export interface MergedInto {
  readonly repositoryId: string;
  readonly branch: string;
  readonly commit: string;
}

/** Where all the work went, which is nowhere here for a merge on a forge. Null says that only a part of it is merged. */
export type MergeRecord = readonly MergedInto[] | null;

export interface MergeState {
  readonly sandboxId: string;
  readonly checkpointId: string;
  readonly checkouts: readonly (StoredCheckout & {
    readonly repositoryId: string;
    readonly baseBranch: string | null;
  })[];
  /** Undefined if there is no record, or the work has changed since. */
  readonly record: MergeRecord | undefined;
}

/** Records what became of a checkpoint's work. By default that is the sandbox's latest. */
export async function putMerge(db: Db, sandboxId: string, record: MergeRecord, checkpointId?: string): Promise<void> {
  const checkouts = await readCheckouts(db, checkpointId ?? (await currentCheckpointId(db, sandboxId)));
  const digests = { files_digest: filesDigest(checkouts), work_digest: await workDigest(db, checkouts) };
  await putRow(db, "merges", { sandbox_id: sandboxId }, { ...digests, merged_into: JSON.stringify(record) });
}

/** In the order of `sandboxIds`. A user's own folder has nothing to merge, and is left out. */
export async function readMergeStates(db: Db, sandboxIds: readonly string[]): Promise<MergeState[]> {
  const states: MergeState[] = [];
  for (const ids of groupsOf(sandboxIds, 500)) {
    const rows = await db
      .selectFrom("sandboxes")
      .innerJoin("checkpoints", "checkpoints.id", "sandboxes.checkpoint_id")
      .innerJoin("checkouts", "checkouts.sandbox_id", "sandboxes.id")
      .leftJoin("merges", "merges.sandbox_id", "sandboxes.id")
      .select(["sandboxes.id", "checkpoints.id as checkpointId", "checkpoints.checkouts", "here", "position"])
      .select(["repository_id", "base_branch", "files_digest", "work_digest", "merged_into"])
      .where("sandboxes.id", "in", ids)
      .orderBy("position")
      .execute();
    const bySandbox = groupBy(rows, ({ id }) => id);
    for (const sandboxId of ids) {
      const own = bySandbox.get(sandboxId) ?? [];
      if (!own[0] || own[0].here) continue;
      const { checkpointId, files_digest, work_digest, merged_into } = own[0];
      const stored: StoredCheckout[] = JSON.parse(own[0].checkouts);
      const isCurrent =
        merged_into !== null &&
        (files_digest === filesDigest(stored) || work_digest === (await workDigest(db, stored)));
      const checkouts = own.flatMap(({ position, repository_id: repositoryId, base_branch: baseBranch }) =>
        stored[position] ? { ...stored[position], repositoryId, baseBranch } : [],
      );
      states.push({ sandboxId, checkpointId, checkouts, record: isCurrent ? JSON.parse(merged_into) : undefined });
    }
  }
  return states;
}

/** Covers local files too, and needs only the checkpoint's row. */
const filesDigest = (checkouts: readonly StoredCheckout[]): string =>
  digestOf(checkouts.map((checkout) => [gitStateOf(checkout), checkout.tree]));

/** Leaves local files out, since a test run or a build after the merge is no new work. */
async function workDigest(db: Db, checkouts: readonly StoredCheckout[]): Promise<string> {
  const parts: unknown[] = [];
  for (const checkout of checkouts) {
    const lines = Array.from(await readOverlay(db, checkout), ([path, node]) => {
      if (isLeaf(node)) return node.pristine ? [] : `${path}\0${node.kind} ${node.mode} ${node.blob}`;
      if (node?.kind === "repository") return `${path}\0${node.head}`;
      return node === null ? path : [];
    });
    parts.push(gitStateOf(checkout), lines.flat().sort());
  }
  return digestOf(parts);
}

/** A work file that was too large to store is in no tree. */
const gitStateOf = ({ state: { base, head, merging, skipped = [] } }: StoredCheckout) => [
  [base, head, merging?.head],
  skipped.flatMap(({ path, local }) => (local ? [] : path)),
];

const digestOf = (value: unknown): string => createHash("sha256").update(JSON.stringify(value)).digest("hex");
