import type { Generated } from "kysely";

/** The tables of tasks and workflows. */
export interface BoardSchema {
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
    body: string;
    sent_at: number | null;
    created_at: number;
  };
}

/** These statements are a released migration, and never change. `serial` is the type of a key that counts up. */
export const boardTables = (serial: string): string[] => [
  "create table board (last_number integer not null)",
  "insert into board values (0)",
  "create table workflows (id text primary key, name text not null, steps text not null, created_at bigint not null)",
  `insert into workflows values ('default', 'Default', '[
    {"id": "backlog", "name": "Backlog", "done": false,
      "onEnter": null, "onComplete": null, "onFailure": null, "onMessage": "in-progress"},
    {"id": "in-progress", "name": "In Progress", "done": false,
      "onEnter": {"session": "new"}, "onComplete": "review", "onFailure": null, "onMessage": null},
    {"id": "review", "name": "Review", "done": false,
      "onEnter": null, "onComplete": null, "onFailure": null, "onMessage": "in-progress"},
    {"id": "done", "name": "Done", "done": true,
      "onEnter": null, "onComplete": null, "onFailure": null, "onMessage": "in-progress"}]', 0)`,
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
    number ${serial}, session_id text not null unique references sessions on delete cascade,
    task_id text not null references tasks on delete cascade, own_prompt_id text)`,
  "create index task_sessions_by_task on task_sessions (task_id)",
  // Events have no foreign key to the task, since a run's commit must not wait for whoever is changing the board.
  `create table task_events (number ${serial}, task_id text not null, kind text not null)`,
  `create table task_comments (
    number ${serial}, id text not null unique,
    task_id text not null references tasks on delete cascade, path text not null, side text not null,
    line integer not null, start_line integer, quote text not null, body text not null, sent_at bigint,
    created_at bigint not null)`,
  "create index task_comments_by_task on task_comments (task_id)",
];
