import type { Generated, Kysely } from "kysely";
import type { Author } from "../../core/files.ts";
import type { Resource } from "../coordination/resources.ts";

/** The tables, the same on SQLite and PostgreSQL. Payloads are JSON text, and times are Unix milliseconds. */
export interface Schema {
  migrations: { version: number; name: string };
  repositories: { id: string; path: string; git_dir: string | null };
  threads: {
    id: string;
    parent_id: string | null;
    fork_seq: number;
    session_id: string;
    left_checkpoint_id: string | null;
    created_at: number;
  };
  entries: {
    number: Generated<number>;
    thread_id: string;
    seq: number;
    id: string;
    run_id: string | null;
    checkpoint_id: string | null;
    created_at: number;
    payload: string;
  };
  sessions: {
    id: string;
    name: string;
    title: string;
    repository_id: string | null;
    sandbox_id: string | null;
    thread_id: string;
    previous_thread_id: string | null;
    forked_from_id: string | null;
    forked_from_seq: number | null;
    parent_id: string | null;
    parent_call_key: string | null;
    closing: number;
    settings: string;
    summary: string;
    /** The summary's, for lists to filter by. */
    phase: Generated<string>;
    crashes: string | null;
    created_at: number;
    updated_at: number;
  };
  session_metadata: { digest: string; created_at: number; session_id: string };
  removed: {
    id: string;
    kind: "session" | "task";
    name: string;
    group_id: string;
    sandbox_id: string | null;
    removed_at: number;
    payload: string;
  };
  erasures: { id: string; removed_at: number };
  places: { sandbox_id: string; session_id: string; place: string; has_changed: number };
  imports: { session_id: string; digest: string };
  races: {
    id: string;
    name: string;
    repository_id: string;
    created_at: number;
    payload: string;
    ending: string | null;
  };
  entrants: { race_id: string; position: number; session_id: string | null; payload: string };
  labels: { session_id: string; name: string; entry_id: string };
  inbox: { number: Generated<number>; session_id: string; entry_id: string; run_id: string; payload: string };
  timed_prompts: Schema["inbox"] & { due_at: number };
  /** `prefix` is empty in a rule for the whole tool. */
  allow_rules: { session_id: string; tool: string; prefix: string; created_at: number };
  agent_links: { session_id: string; payload: string };
  agent_rows: { entry_id: string; agent: string; first_seq: number; keys: string; data: Uint8Array };
  recordings: { session_id: string; conversation_id: string | null; payload: string };
  intents: { call_key: string; session_id: string; checkpoint_id: string | null };
  leases: {
    resource: Resource;
    epoch: number;
    holder_id: string | null;
    holder: string | null;
    acquired_at: number;
    // These columns are set on a session's lease while the session is handed over to the workers.
    needs: string | null;
    woken_at: number | null;
    failure: string | null;
  };
  objects: { hash: string; touched_at: number; encoding: number; data: Uint8Array };
  checkpoints: {
    id: string;
    parent_id: string | null;
    /** The first of the checkpoints that lead to it. */
    root_id: string;
    created_at: number;
    made_by: Author;
    checkouts: string;
  };
  sandboxes: {
    id: string;
    folder: string;
    here: number;
    source_id: string | null;
    checkpoint_id: string;
    port: number | null;
    is_strict: Generated<number>;
    written: string | null;
    pending: string | null;
  };
  merges: { sandbox_id: string; files_digest: string; work_digest: string; merged_into: string };
  checkouts: {
    sandbox_id: string;
    position: number;
    dir: string;
    repository_id: string;
    user_folder: string;
    branch: string | null;
    base_branch: string | null;
    published: string | null;
    brought_checkpoint_id: string | null;
    include_rules: string;
  };
  traced_checkouts: { sandbox_id: string; position: number; checkpoint_id: string | null; is_delivered: number };
  traced_files: {
    sandbox_id: string;
    position: number;
    path: string;
    checkpoint_id: string | null;
    versions: string | null;
  };
  pushes: { sandbox_id: string; position: number; payload: string };
  pull_requests: { sandbox_id: string; position: number; state: string; checked_at: number; payload: string };

  // Tasks and workflows.
  /** This table has one row. */
  board: { last_number: number };
  workflows: { id: string; name: string; steps: string; created_at: number };
  tasks: {
    id: string;
    number: number;
    title: string;
    description: string;
    plan: string;
    workflow_id: string;
    step_id: string;
    position: number;
    parent_id: string | null;
    sandbox_id: string | null;
    agent: string | null;
    model: string | null;
    repositories: string;
    pending_start: string | null;
    unattended: number;
    problem: string | null;
    changes: string | null;
    archived: number;
    created_at: number;
    updated_at: number;
  };
  task_blockers: { task_id: string; blocker_id: string };
  task_sessions: { number: Generated<number>; session_id: string; task_id: string; own_prompt_id: string | null };
  task_events: { number: Generated<number>; task_id: string; kind: string };
  task_comments: {
    number: Generated<number>;
    id: string;
    task_id: string;
    path: string;
    side: "old" | "new";
    line: number;
    start_line: number | null;
    quote: string;
    anchor: string | null;
    body: string;
    sent_at: number | null;
    prompt_id: string | null;
    created_at: number;
  };

  // What only the HTTP API keeps.
  session_details: {
    session_id: string;
    labels: Generated<string>;
    archived: Generated<number>;
    model_override: string | null;
  };
  served_runs: { run_id: string; session_id: string; server_id: string };
  keyed_requests: { id: string; body_digest: string; result: string; created_at: number };
  uploaded_files: { session_id: string; id: string; created_at: number; payload: string };
  uploaded_agents: { id: string; version: number; spec: string; created_at: number; updated_at: number };
  endpoints: { id: string; provider: "anthropic" | "openai"; base_url: string; api_key: string };

  // What a store needs in order to serve several machines.
  identity: { id: string };
  runners: { id: string; offers: string; draining: number; started_at: number };
  placements: { subject_id: string; runner_id: string };
  remotes: { repository_id: string; url: string };
  shared_commits: {
    repository_id: string;
    commit_id: string;
    needs: string;
    bundle: string | null;
    branch: string | null;
    branch_tip: string | null;
    created_at: number;
  };
}

/** The database, or a transaction on it. Each table's module takes one, so that callers choose what commits together. */
export type Db = Kysely<Schema>;

export type DialectName = "sqlite" | "postgres";
