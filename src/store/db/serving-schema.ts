import type { Generated } from "kysely";

/** What only the HTTP API keeps. */
export interface ServingSchema {
  session_details: {
    session_id: string;
    labels: Generated<string>;
    archived: Generated<number>;
    model_override: string | null;
  };
  served_runs: { run_id: string; session_id: string; server_id: string };
  uploaded_files: { session_id: string; id: string; created_at: number; payload: string };
  uploaded_agents: { id: string; version: number; spec: string; created_at: number; updated_at: number };
  endpoints: { id: string; provider: "anthropic" | "openai"; base_url: string; api_key: string };
}

export const servingTables: string[] = [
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
];
