// What a store needs in order to serve several machines.
import { newId } from "../../core/ids.ts";

export interface RunnerTables {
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

/** These columns are set on a session's lease while the session is handed over to the workers. */
export interface HandoverColumns {
  needs: string | null;
  woken_at: number | null;
  failure: string | null;
}

export const runnerStatements = (dialect: string): string[] => [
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
];
