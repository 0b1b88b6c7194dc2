import type { Generated, Kysely } from "kysely";
import type { Author } from "../../core/files.ts";
import type { Resource } from "../coordination/resources.ts";
import type { BoardSchema } from "./board-schema.ts";
import type { HandoverColumns, RunnerTables } from "./runner-schema.ts";
import type { ServingSchema } from "./serving-schema.ts";

/** The tables, the same on SQLite and PostgreSQL. Payloads are JSON text, and times are Unix milliseconds. */
export interface Schema extends BoardSchema, RunnerTables, ServingSchema {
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
    crashes: string | null;
    created_at: number;
    updated_at: number;
  };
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
  agent_links: { session_id: string; payload: string };
  intents: { call_key: string; session_id: string; checkpoint_id: string | null };
  leases: HandoverColumns & {
    resource: Resource;
    epoch: number;
    holder_id: string | null;
    holder: string | null;
    acquired_at: number;
  };
  objects: { hash: string; touched_at: number; encoding: number; data: Uint8Array };
  checkpoints: { id: string; parent_id: string | null; created_at: number; made_by: Author; checkouts: string };
  sandboxes: {
    id: string;
    folder: string;
    here: number;
    source_id: string | null;
    checkpoint_id: string;
    port: number | null;
    written: string | null;
    pending: string | null;
  };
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
}

/** The database, or a transaction on it. Each table's module takes one, so that callers choose what commits together. */
export type Db = Kysely<Schema>;

export type DialectName = "sqlite" | "postgres";
