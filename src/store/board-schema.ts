import type { Generated } from "kysely";

/** The tables of tasks and workflows. */
export interface BoardSchema {
  /** One row. */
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
