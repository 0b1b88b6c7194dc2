// Which sandboxes' work is all merged. It is recorded when a merge lands, so that a list need not work out each diff.
import { createHash } from "node:crypto";
import { isLeaf } from "../../core/files.ts";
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

/** Records that all the work of the sandbox's checkpoint is merged. `into` is empty for a merge on a forge. */
export async function putMerge(db: Db, sandboxId: string, into: readonly MergedInto[]): Promise<void> {
  const checkouts = await readCheckouts(db, await currentCheckpointId(db, sandboxId));
  const digests = { files_digest: filesDigest(checkouts), work_digest: await workDigest(db, checkouts) };
  await putRow(db, "merges", { sandbox_id: sandboxId }, { ...digests, merged_into: JSON.stringify(into) });
}

export async function deleteMerge(db: Db, sandboxId: string): Promise<void> {
  await db.deleteFrom("merges").where("sandbox_id", "=", sandboxId).execute();
}

/** Those of the sandboxes whose work is still what their last merge took, each with where that went. */
export async function currentMerges(db: Db, sandboxIds: ReadonlySet<string>): Promise<Map<string, MergedInto[]>> {
  const rows = await db
    .selectFrom("merges")
    .innerJoin("sandboxes", "sandboxes.id", "merges.sandbox_id")
    .innerJoin("checkpoints", "checkpoints.id", "sandboxes.checkpoint_id")
    .selectAll("merges")
    .select("checkpoints.checkouts")
    .execute();
  const current = new Map<string, MergedInto[]>();
  for (const row of rows.filter(({ sandbox_id }) => sandboxIds.has(sandbox_id))) {
    const checkouts: StoredCheckout[] = JSON.parse(row.checkouts);
    if (row.files_digest === filesDigest(checkouts) || row.work_digest === (await workDigest(db, checkouts)))
      current.set(row.sandbox_id, JSON.parse(row.merged_into));
  }
  return current;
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
