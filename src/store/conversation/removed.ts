// Sessions and tasks that have been removed, until `gc` erases them. Their rows move here, so that no other query has to
// leave them out. Their threads, entries, sandboxes and checkpoints stay where they are.
import { type Selectable, sql } from "kysely";
import { deleteTask, type TaskRecord, taskTopic } from "../board/tasks.ts";
import { markChanged, sessionTopic } from "../coordination/changes.ts";
import { camelCased, putRow } from "../db/rows.ts";
import type { Db, Schema } from "../db/schema.ts";
import { pruneRaces } from "./races.ts";
import { deleteSession, type SessionRecord } from "./sessions.ts";
import { forgetUnusedAgent, getUploadedAgent } from "./uploads.ts";

/** One task is another's subtask, or waits for it. */
export interface TaskLink {
  readonly kind: "parent" | "blocker";
  readonly from: string;
  readonly to: string;
}

/** The rows by table, in the order in which they can be inserted. */
export type SavedRows = { [Table in keyof Schema]?: Selectable<Schema[Table]>[] };

export interface RemovedRecord {
  /** The id of the session or the task. */
  readonly id: string;
  readonly kind: "session" | "task";
  /** A task's name is its number. */
  readonly name: string;
  /** The task or the parent session that it went with, and comes back with. Its own id if it went by itself. */
  readonly groupId: string;
  readonly sandboxId: string | null;
  readonly removedAt: number;
  readonly rows: SavedRows;
  readonly links: readonly TaskLink[];
}

export type Removal = Pick<RemovedRecord, "groupId" | "removedAt">;

/**
 * The tables whose rows go with a session. `served_runs` is left out, so that an undo starts nothing, and so is
 * `session_metadata`, which an undo derives again.
 */
export const sessionTables: readonly (keyof Schema)[] = [
  "labels",
  "inbox",
  "timed_prompts",
  "intents",
  "session_details",
  "uploaded_files",
  "allow_rules",
  "agent_links",
  "recordings",
  "imports",
  "entrants",
  "task_sessions",
];

/** In these tables `number` only gives the order, and the database chooses it. */
const numbered: readonly string[] = ["inbox", "timed_prompts", "task_sessions", "task_comments"];

async function rowsOf(db: Db, table: string, column: string, values: readonly (string | undefined)[]) {
  const known = values.filter((value) => value !== undefined);
  if (known.length === 0) return {};
  const order = numbered.includes(table) ? sql`order by number` : sql``;
  const query = sql`select * from ${sql.table(table)} where ${sql.ref(column)} in (${sql.join(known)}) ${order}`;
  return { [table]: (await query.execute(db)).rows } as SavedRows;
}

export async function moveSessionToRemoved(tx: Db, session: SessionRecord, removal: Removal): Promise<void> {
  const { id, sandboxId, settings } = session;
  const own: SavedRows = await rowsOf(tx, "sessions", "id", [id]);
  for (const table of sessionTables) Object.assign(own, await rowsOf(tx, table, "session_id", [id]));
  // These rows go with the last session that has them, so each session takes a copy.
  const { uploaded, endpointId } = settings.agent;
  const latest = uploaded && (await getUploadedAgent(tx, uploaded.id));
  const rows = {
    ...(await rowsOf(tx, "races", "id", [own.entrants?.[0]?.race_id])),
    ...(await rowsOf(tx, "uploaded_agents", "id", [uploaded?.id])),
    ...(await rowsOf(tx, "endpoints", "id", uploaded ? [endpointId, latest?.spec.endpointId] : [])),
    ...own,
  };
  const name = own.sessions?.[0]?.name ?? session.name;
  await putRemoved(tx, { ...removal, id, kind: "session", name, sandboxId, rows, links: [] });
  await deleteSession(tx, id);
  if (own.entrants?.length) await pruneRaces(tx);
  await forgetUnusedAgent(tx, settings.agent);
}

/** The task's sessions must have been moved already, and its subtasks must still name it. */
export async function moveTaskToRemoved(tx: Db, { id, number, sandboxId, parentId }: TaskRecord, removal: Removal) {
  const rows = { ...(await rowsOf(tx, "tasks", "id", [id])), ...(await rowsOf(tx, "task_comments", "task_id", [id])) };
  const subtasks = await tx.selectFrom("tasks").select("id").where("parent_id", "=", id).execute();
  const blockers = await tx
    .selectFrom("task_blockers")
    .select(["task_id as from", "blocker_id as to"])
    .where((where) => where.or([where("task_id", "=", id), where("blocker_id", "=", id)]))
    .execute();
  const links: TaskLink[] = [
    ...(parentId ? [{ kind: "parent", from: id, to: parentId } as const] : []),
    ...subtasks.map((subtask) => ({ kind: "parent", from: subtask.id, to: id }) as const),
    ...blockers.map((link) => ({ kind: "blocker", ...link }) as const),
  ];
  await putRemoved(tx, { ...removal, id, kind: "task", name: String(number), sandboxId, rows, links });
  await deleteTask(tx, id);
  for (const { from, to } of links) for (const each of [from, to]) markChanged(tx, taskTopic(each));
}

export async function putRemoved(tx: Db, record: RemovedRecord): Promise<void> {
  const { id, kind, name, groupId, sandboxId, removedAt, rows, links } = record;
  const payload = JSON.stringify({ rows, links });
  const values = { kind, name, group_id: groupId, sandbox_id: sandboxId, removed_at: removedAt, payload };
  await putRow(tx, "removed", { id }, values, { payload });
}

function toRecord({ payload, ...row }: Selectable<Schema["removed"]>): RemovedRecord {
  return { ...camelCased(row), ...JSON.parse(payload) };
}

export interface RemovedFilter {
  readonly kind?: RemovedRecord["kind"];
  /** The record's id or name. */
  readonly called?: string;
  readonly sandboxId?: string;
  readonly notAfter?: number;
}

/** Lists the records, the most recently removed first. */
export async function listRemoved(db: Db, { kind, called, sandboxId, notAfter }: RemovedFilter = {}) {
  let query = db.selectFrom("removed").selectAll().orderBy("removed_at", "desc").orderBy("name");
  if (kind) query = query.where("kind", "=", kind);
  if (called !== undefined) query = query.where((is) => is.or([is("id", "=", called), is("name", "=", called)]));
  if (sandboxId) query = query.where("sandbox_id", "=", sandboxId);
  if (notAfter !== undefined) query = query.where("removed_at", "<=", notAfter);
  return (await query.execute()).map(toRecord);
}

/** Takes out all that was removed together. Of an undo and a `gc` at once, only one gets it. */
export async function takeRemoved(tx: Db, groupId: string): Promise<RemovedRecord[]> {
  return (await tx.deleteFrom("removed").where("group_id", "=", groupId).returningAll().execute()).map(toRecord);
}

/** Inserts saved rows again. A row whose key has been taken since, such as the digest of an import, is left out. */
export async function insertSaved(tx: Db, { id, kind }: RemovedRecord, saved: SavedRows): Promise<void> {
  for (const [table, rows] of Object.entries(saved)) {
    for (const row of rows) {
      const cells = Object.entries(row).filter(([column]) => column !== "number" || !numbered.includes(table));
      const [columns, values] = [cells.map(([column]) => sql.ref(column)), cells.map(([, value]) => value)];
      await sql`insert into ${sql.table(table)} (${sql.join(columns)}) values (${sql.join(values)})
        on conflict do nothing`.execute(tx);
    }
  }
  markChanged(tx, kind === "task" ? taskTopic(id) : sessionTopic(id));
}
