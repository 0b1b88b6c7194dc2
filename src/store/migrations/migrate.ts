import { sql } from "kysely";
import { OffshootError } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import type { Db, DialectName } from "../db/schema.ts";

interface Migration {
  readonly name: string;
  statements(dialect: DialectName): string[];
  /** Rewrites rows after the statements, in the same transaction. */
  convert?(tx: Db, dialect: DialectName): Promise<void>;
}

const types = {
  sqlite: { serial: "integer primary key", bytes: "blob" },
  postgres: { serial: "bigint generated always as identity primary key", bytes: "bytea" },
};

const defaultSteps = `[
    {"id": "backlog", "name": "Backlog", "done": false,
      "onEnter": null, "onComplete": null, "onFailure": null, "onMessage": "in-progress"},
    {"id": "in-progress", "name": "In Progress", "done": false,
      "onEnter": {"session": "new"}, "onComplete": "review", "onFailure": null, "onMessage": null},
    {"id": "review", "name": "Review", "done": false,
      "onEnter": null, "onComplete": null, "onFailure": null, "onMessage": "in-progress"},
    {"id": "done", "name": "Done", "done": true,
      "onEnter": null, "onComplete": null, "onFailure": null, "onMessage": "in-progress"}]`;

/** Version N is the first N migrations. A released one is never changed: add another. */
const migrations: readonly Migration[] = [
  {
    name: "sessions and sandboxes",
    statements: (dialect) => [
      "create table repositories (id text primary key, path text not null unique, git_dir text)",
      `create table threads (
        id text primary key, parent_id text references threads, fork_seq integer not null,
        session_id text not null, left_checkpoint_id text, created_at bigint not null)`,
      "create index threads_by_session on threads (session_id)",
      "create index threads_by_parent on threads (parent_id)",
      `create table entries (
        number ${types[dialect].serial}, thread_id text not null references threads, seq integer not null,
        id text not null unique, run_id text, checkpoint_id text, created_at bigint not null, payload text not null,
        unique (thread_id, seq))`,
      `create table blobs (
        hash text primary key, touched_at bigint not null, deflated integer not null,
        data ${types[dialect].bytes} not null)`,
      "create table checkpoints (id text primary key, parent_id text, created_at bigint not null, payload text not null)",
      `create table sandboxes (
        id text primary key, folder text not null, here integer not null, source_id text,
        checkpoint_id text not null, port integer unique, written text, pending text)`,
      `create table checkouts (
        sandbox_id text not null references sandboxes on delete cascade, position integer not null,
        dir text not null, repository_id text not null references repositories, user_folder text not null,
        branch text, base_branch text, published text, brought_checkpoint_id text, include_rules text not null,
        primary key (sandbox_id, position))`,
      `create table sessions (
        id text primary key, name text not null unique, title text not null,
        repository_id text references repositories, sandbox_id text references sandboxes,
        thread_id text not null references threads, previous_thread_id text,
        forked_from_id text, forked_from_seq integer, settings text not null, summary text not null,
        crashes text, created_at bigint not null, updated_at bigint not null)`,
      "create index sessions_by_repository on sessions (repository_id, created_at)",
      `create table labels (
        session_id text not null references sessions on delete cascade, name text not null, entry_id text not null,
        primary key (session_id, name))`,
      `create table inbox (
        number ${types[dialect].serial}, session_id text not null references sessions on delete cascade,
        entry_id text not null unique, run_id text not null, payload text not null)`,
      "create index inbox_by_session on inbox (session_id, number)",
      `create table intents (
        call_key text primary key, session_id text not null references sessions on delete cascade, checkpoint_id text)`,
      `create table leases (
        resource text primary key, epoch integer not null, holder_id text, holder text, acquired_at bigint not null)`,
    ],
  },
  {
    name: "search",
    statements: (dialect) =>
      dialect === "sqlite"
        ? [
            // The index keeps no copy of the text, which the entries already hold.
            "create virtual table entry_words using fts5 (words, content = '', contentless_delete = 1)",
            `create trigger forget_words after delete on entries
              begin delete from entry_words where rowid = old.number; end`,
          ]
        : [
            "create table entry_words (rowid bigint primary key references entries on delete cascade, words tsvector)",
            "create index entry_words_by_word on entry_words using gin (words)",
          ],
  },
  {
    name: "subagents and shutdown",
    statements: () => [
      "alter table sessions add column parent_id text",
      "alter table sessions add column parent_call_key text",
      "alter table sessions add column closing integer not null default 0",
      "create unique index sessions_by_parent on sessions (parent_id, parent_call_key)",
      "create index sessions_by_sandbox on sessions (sandbox_id)",
      "create index closing_sessions on sessions (closing) where closing = 1",
    ],
  },
  {
    name: "serving",
    statements: () => [
      `create table session_details (
        session_id text primary key references sessions on delete cascade, labels text not null default '{}',
        archived integer not null default 0, model_override text)`,
      `create table served_runs (
        run_id text not null, session_id text not null references sessions on delete cascade, server_id text not null,
        primary key (session_id, run_id))`,
      `create table uploaded_files (
        session_id text not null references sessions on delete cascade, id text not null, created_at bigint not null,
        payload text not null, primary key (session_id, id))`,
      `create table uploaded_agents (
        id text primary key, version integer not null, spec text not null,
        created_at bigint not null, updated_at bigint not null)`,
      "create table endpoints (id text primary key, provider text not null, base_url text not null, api_key text not null)",
    ],
  },
  {
    name: "places of MCP servers",
    statements: () => [
      `create table places (
        sandbox_id text primary key references sandboxes on delete cascade, session_id text not null,
        place text not null, has_changed integer not null)`,
    ],
  },
  {
    name: "tasks",
    statements: (dialect) => [
      "create table board (last_number integer not null)",
      "insert into board values (0)",
      "create table workflows (id text primary key, name text not null, steps text not null, created_at bigint not null)",
      `insert into workflows values ('default', 'Default', '${defaultSteps}', 0)`,
      `create table tasks (
        id text primary key, number integer not null unique, title text not null, description text not null,
        plan text not null, workflow_id text not null references workflows, step_id text not null,
        position integer not null, parent_id text references tasks on delete set null,
        sandbox_id text unique references sandboxes, agent text, model text, repositories text not null,
        pending_start text, unattended integer not null, problem text, changes text, archived integer not null,
        created_at bigint not null, updated_at bigint not null)`,
      "create index tasks_by_step on tasks (workflow_id, step_id, position)",
      "create index tasks_by_parent on tasks (parent_id)",
      "create index tasks_to_start on tasks (number) where pending_start is not null",
      `create table task_blockers (
        task_id text not null references tasks on delete cascade,
        blocker_id text not null references tasks on delete cascade, primary key (task_id, blocker_id))`,
      `create table task_sessions (
        number ${types[dialect].serial}, session_id text not null unique references sessions on delete cascade,
        task_id text not null references tasks on delete cascade, own_prompt_id text)`,
      "create index task_sessions_by_task on task_sessions (task_id)",
      // Events have no foreign key to the task, since a run's commit must not wait for whoever is changing the board.
      `create table task_events (number ${types[dialect].serial}, task_id text not null, kind text not null)`,
      `create table task_comments (
        number ${types[dialect].serial}, id text not null unique,
        task_id text not null references tasks on delete cascade, path text not null, side text not null,
        line integer not null, start_line integer, quote text not null, body text not null, sent_at bigint,
        created_at bigint not null)`,
      "create index task_comments_by_task on task_comments (task_id)",
    ],
  },
  {
    name: "runners",
    statements: (dialect) => [
      "create table identity (id text primary key)",
      `insert into identity values ('${newId()}')`,
      "create table runners (id text primary key, offers text not null, draining integer not null, started_at bigint not null)",
      "create table placements (subject_id text primary key, runner_id text not null)",
      "create table remotes (repository_id text primary key references repositories on delete cascade, url text not null)",
      `create table shared_commits (
        repository_id text not null references repositories on delete cascade, commit_id text not null,
        needs text not null, bundle text, branch text, branch_tip text, created_at bigint not null,
        primary key (repository_id, commit_id))`,
      "alter table leases add column needs text",
      "alter table leases add column woken_at bigint",
      "alter table leases add column failure text",
      "create index handed_over on leases (resource) where needs is not null",
      ...(dialect === "postgres"
        ? [
            `create table holders (
              id text primary key, connections text not null, server_started_at timestamptz not null,
              renewed_at timestamptz not null, lease_ms integer not null)`,
          ]
        : []),
    ],
  },
  {
    name: "imports",
    statements: () => [
      "create table imports (session_id text primary key references sessions on delete cascade, digest text not null unique)",
    ],
  },
  {
    name: "outside agents",
    statements: () => [
      `create table agent_links (
        session_id text primary key references sessions on delete cascade, payload text not null)`,
    ],
  },
  {
    name: "races",
    statements: () => [
      `create table races (
        id text primary key, name text not null, repository_id text not null references repositories,
        created_at bigint not null, payload text not null, ending text)`,
      `create table entrants (
        race_id text not null references races on delete cascade, position integer not null,
        session_id text unique references sessions on delete cascade, payload text not null,
        primary key (race_id, position))`,
    ],
  },
  {
    name: "objects and trees",
    statements: () => [
      // With these names changed, an older process that is still running fails, and its `gc` deletes nothing.
      "alter table blobs rename to objects",
      "alter table objects rename column deflated to encoding",
      "alter table checkpoints rename column payload to checkouts",
      "alter table checkpoints add column made_by text not null default 'outside'",
      // This table's payload holds rows of other tables, so a migration that changes those must convert it too.
      `create table removed (
        id text primary key, kind text not null, name text not null, group_id text not null, sandbox_id text,
        removed_at bigint not null, payload text not null)`,
      "create index removed_by_name on removed (name)",
      "create index removed_by_sandbox on removed (sandbox_id)",
      "create table erasures (id text primary key, removed_at bigint not null)",
    ],
    convert: async (tx) => (await import("./convert-checkpoints.ts")).convertCheckpoints(tx),
  },
  {
    name: "recordings",
    statements: (dialect) => [
      `create table recordings (
        session_id text primary key references sessions on delete cascade, conversation_id text, payload text not null)`,
      "create index recordings_by_conversation on recordings (conversation_id)",
      `create table agent_rows (
        entry_id text primary key references entries (id) on delete cascade, agent text not null,
        first_seq integer not null, keys text not null, data ${types[dialect].bytes} not null)`,
    ],
  },
  {
    name: "allow rules",
    statements: () => [
      `create table allow_rules (
        session_id text not null references sessions on delete cascade, tool text not null, prefix text not null,
        created_at bigint not null, primary key (session_id, tool, prefix))`,
    ],
  },
  {
    name: "blame",
    statements: () => [
      `create table traced_checkouts (
        sandbox_id text not null references sandboxes on delete cascade, position integer not null,
        checkpoint_id text, is_delivered integer not null, primary key (sandbox_id, position))`,
      `create table traced_files (
        sandbox_id text not null references sandboxes on delete cascade, position integer not null,
        path text not null, checkpoint_id text, versions text, primary key (sandbox_id, position, path))`,
      "create index traced_files_by_path on traced_files (path)",
      `create index entries_with_changes on entries (checkpoint_id) where payload like '%"changed":%'`,
    ],
  },
  {
    name: "pull requests",
    statements: () => [
      `create table pushes (
        sandbox_id text not null references sandboxes on delete cascade, position integer not null,
        payload text not null, primary key (sandbox_id, position))`,
      `create table pull_requests (
        sandbox_id text not null references sandboxes on delete cascade, position integer not null,
        state text not null, checked_at bigint not null, payload text not null, primary key (sandbox_id, position))`,
    ],
  },
  {
    name: "merged sandboxes",
    statements: () => [
      `create table merges (
        sandbox_id text primary key references sandboxes on delete cascade,
        files_digest text not null, work_digest text not null, merged_into text not null)`,
    ],
  },
  {
    name: "lists of sessions",
    statements: () => [
      "alter table sessions add column phase text not null default 'idle'",
      ...["open", "waiting", "failed"].map(
        (phase) => `update sessions set phase = '${phase}' where summary like '%"phase":"${phase}"%'`,
      ),
      "create index sessions_by_age on sessions (created_at desc, id)",
      "create index sessions_by_phase on sessions (phase, created_at desc, id)",
      `create table session_metadata (
        session_id text not null references sessions on delete cascade, digest text not null,
        created_at bigint not null, primary key (session_id, digest))`,
      "create index sessions_by_metadata on session_metadata (digest, created_at desc, session_id)",
    ],
    convert: async (tx) => (await import("../conversation/session-metadata.ts")).indexAllMetadata(tx),
  },
  {
    name: "roots of checkpoints",
    statements: () => [
      "alter table checkpoints add column root_id text",
      "create index checkpoints_by_parent on checkpoints (parent_id)",
      `with recursive chain(id, root_id) as (
        select id, id from checkpoints where parent_id is null
        union all select checkpoints.id, chain.root_id from chain join checkpoints on checkpoints.parent_id = chain.id)
      update checkpoints set root_id = chain.root_id from chain where chain.id = checkpoints.id`,
      "drop index checkpoints_by_parent",
      "create index checkouts_by_repository on checkouts (repository_id)",
    ],
  },
  {
    name: "timed prompts",
    statements: (dialect) => [
      `create table timed_prompts (
        number ${types[dialect].serial}, session_id text not null references sessions on delete cascade,
        entry_id text not null unique, run_id text not null, due_at bigint not null, payload text not null)`,
      "create index timed_prompts_by_time on timed_prompts (due_at)",
      "create index timed_prompts_by_session on timed_prompts (session_id, due_at, number)",
    ],
  },
  {
    name: "strictly isolated sandboxes",
    statements: () => ["alter table sandboxes add column is_strict integer not null default 0"],
  },
  {
    name: "idempotency keys",
    statements: () => [
      `create table keyed_requests (
        id text primary key, body_digest text not null, result text not null, created_at bigint not null)`,
      "create index keyed_requests_by_age on keyed_requests (created_at)",
    ],
  },
  {
    name: "parts of words",
    statements: () => [],
    convert: async (tx, dialect) => (await import("../conversation/search-index.ts")).indexAllEndings(tx, dialect),
  },
  {
    name: "anchors of comments",
    statements: () => [
      "alter table task_comments add column anchor text",
      "alter table task_comments add column prompt_id text",
    ],
  },
];

export const schemaVersion = migrations.length;

/** Brings the store up to date, or refuses one that a newer Offshoot has written. `name` is for messages. */
export async function migrate(db: Db, dialect: DialectName, name: string): Promise<void> {
  // Nearly every start finds the store up to date, and should not queue for the write lock to learn that.
  if ((await versionOf(db, name).catch(() => 0)) === schemaVersion) return;
  await db.transaction().execute(async (tx) => {
    // On SQLite the transaction itself keeps other processes out.
    if (dialect === "postgres") await sql`select pg_advisory_xact_lock(hashtext('offshoot migrations'))`.execute(tx);
    await sql`create table if not exists migrations (version integer primary key, name text not null)`.execute(tx);
    const version = await versionOf(tx, name);
    for (const [index, migration] of migrations.entries()) {
      if (index < version) continue;
      for (const statement of migration.statements(dialect)) await sql.raw(statement).execute(tx);
      await migration.convert?.(tx, dialect);
      await tx
        .insertInto("migrations")
        .values({ version: index + 1, name: migration.name })
        .execute();
    }
  });
}

async function versionOf(db: Db, name: string): Promise<number> {
  const latest = await db.selectFrom("migrations").selectAll().orderBy("version", "desc").limit(1).executeTakeFirst();
  if (!latest || latest.version <= schemaVersion) return latest?.version ?? 0;
  throw new OffshootError(
    "store_too_new",
    `A newer Offshoot wrote ${name}: it is at version ${latest.version} ('${latest.name}'), and this one knows ${schemaVersion}.`,
    "Upgrade Offshoot, or set OFFSHOOT_HOME to another folder. The store was not changed.",
  );
}
