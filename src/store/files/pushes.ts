// Where each checkout's work is pushed, and the pull request that it has there.
import type { Selectable } from "kysely";
import type { Failure } from "../../core/errors.ts";
import { groupBy } from "../../core/groups.ts";
import type { ForgeRepository, PullRequestStatus } from "../../core/pull-requests.ts";
import { getTask, taskTopic } from "../board/tasks.ts";
import { markChanged, sessionTopic } from "../coordination/changes.ts";
import { findRow, putRow } from "../db/rows.ts";
import type { Db, Schema } from "../db/schema.ts";

export interface CheckoutKey {
  readonly sandboxId: string;
  readonly position: number;
}

const keyOf = ({ sandboxId, position }: CheckoutKey) => ({ sandbox_id: sandboxId, position });

export interface PushRecord {
  readonly remote: string;
  /** The branch is in this fork of the remote's repository. */
  readonly fork?: { readonly owner: string; readonly name: string };
  readonly branch: string;
  /** A push of ours created the branch. Any other may outlive its pull request, as `develop` does. */
  readonly isCreated?: boolean;
  /** The commit that was pushed last. */
  readonly commit?: string;
  /** The commit of a push that may or may not have been made. */
  readonly attempted?: string;
  /** The newest tip that somebody else has put there. No push may leave it behind. */
  readonly theirs?: string;
  /** The link that the remote printed. */
  readonly link?: string;
}

export async function getPush(db: Db, key: CheckoutKey): Promise<PushRecord | undefined> {
  const row = await findRow(db, "pushes", keyOf(key));
  return row && JSON.parse(row.payload);
}

export const putPush = (db: Db, key: CheckoutKey, push: PushRecord): Promise<void> =>
  putRow(db, "pushes", keyOf(key), { payload: JSON.stringify(push) });

export async function deletePush(db: Db, key: CheckoutKey): Promise<void> {
  await db
    .deleteFrom("pushes")
    .where((where) => where.and(keyOf(key)))
    .execute();
}

export interface PullRequestRecord extends CheckoutKey {
  readonly repository: ForgeRepository;
  /** The user's remote for that repository. */
  readonly remote: string;
  readonly status: PullRequestStatus;
  /** When the forge was last asked, and when its answer last differed. */
  readonly checkedAt: number;
  readonly changedAt: number;
  /** Why the last attempt to ask failed. */
  readonly problem?: Failure;
}

const toRecord = (row: Selectable<Schema["pull_requests"]>): PullRequestRecord => ({
  ...JSON.parse(row.payload),
  sandboxId: row.sandbox_id,
  position: row.position,
  checkedAt: row.checked_at,
});

export async function getPullRequest(db: Db, key: CheckoutKey): Promise<PullRequestRecord | undefined> {
  const row = await findRow(db, "pull_requests", keyOf(key));
  return row && toRecord(row);
}

/** Each sandbox's pull requests, in the order of its checkouts: of all sandboxes, or of one. */
export async function pullRequestsBySandbox(
  db: Db,
  ids?: readonly string[],
): Promise<Map<string, PullRequestRecord[]>> {
  let query = db.selectFrom("pull_requests").selectAll().orderBy("position");
  if (ids) query = query.where("sandbox_id", "in", ids);
  return groupBy((await query.execute()).map(toRecord), (record) => record.sandboxId);
}

export const pullRequestsOf = async (db: Db, sandboxId: string | null): Promise<PullRequestRecord[]> =>
  (sandboxId !== null && (await pullRequestsBySandbox(db, [sandboxId])).get(sandboxId)) || [];

/** Those of sessions that have not been removed, the one that was asked about longest ago first. */
export async function openPullRequests(db: Db): Promise<PullRequestRecord[]> {
  const query = db
    .selectFrom("pull_requests")
    .innerJoin("sandboxes", "sandboxes.id", "pull_requests.sandbox_id")
    .selectAll("pull_requests")
    .where("state", "=", "open")
    .where("pending", "is", null);
  return (await query.orderBy("checked_at").execute()).map(toRecord);
}

/** Returns false, and stores nothing, if an answer that was asked for later is there already. */
export async function putPullRequest(tx: Db, record: PullRequestRecord): Promise<boolean> {
  const { sandboxId, position, checkedAt, ...rest } = record;
  const values = { state: rest.status.state, checked_at: checkedAt, payload: JSON.stringify(rest) };
  const written = await tx
    .insertInto("pull_requests")
    .values({ ...keyOf(record), ...values })
    .onConflict((conflict) =>
      conflict
        .columns(["sandbox_id", "position"])
        .doUpdateSet(values)
        .where("pull_requests.checked_at", "<=", checkedAt),
    )
    .returning("position")
    .execute();
  if (written.length > 0 && rest.changedAt === checkedAt) await markOwnersChanged(tx, sandboxId);
  return written.length > 0;
}

async function markOwnersChanged(tx: Db, sandboxId: string): Promise<void> {
  const sessions = await tx.selectFrom("sessions").select("id").where("sandbox_id", "=", sandboxId).execute();
  for (const { id } of sessions) markChanged(tx, sessionTopic(id));
  const task = await getTask(tx, { sandboxId });
  if (task) markChanged(tx, taskTopic(task.id));
}
