import { markChanged } from "../coordination/changes.ts";
import { putRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";

/** An agent to be started on a task. What it leaves out is the task's own. */
export interface AgentStart {
  readonly prompt?: string;
  readonly agent?: string;
  readonly model?: string;
  /** `latest` continues in the task's last session, if it has one. */
  readonly session: "new" | "latest";
}

export interface Step {
  readonly id: string;
  readonly name: string;
  /** A task here is finished, and blocks no other. */
  readonly done: boolean;
  readonly onEnter: AgentStart | null;
  /** The steps to which a card goes when a run completes, when one fails, and when a person sends a message. */
  readonly onComplete: string | null;
  readonly onFailure: string | null;
  readonly onMessage: string | null;
}

export interface Workflow {
  readonly id: string;
  readonly name: string;
  readonly steps: readonly [Step, ...Step[]];
}

/** Wakes on a change to a workflow, or to the order of the cards in one of its steps. */
export const workflowTopic = (id: string): string => `workflow:${id}`;

/** Lists workflows, the oldest first. */
export async function readWorkflows(db: Db): Promise<Workflow[]> {
  const rows = await db.selectFrom("workflows").selectAll().orderBy("created_at").orderBy("id").execute();
  return rows.map(({ id, name, steps }) => ({ id, name, steps: JSON.parse(steps) }));
}

export async function putWorkflow(db: Db, { id, name, steps }: Workflow): Promise<void> {
  const values = { name, steps: JSON.stringify(steps) };
  await putRow(db, "workflows", { id }, { ...values, created_at: Date.now() }, values);
  markChanged(db, workflowTopic(id));
}

export async function deleteWorkflow(db: Db, id: string): Promise<void> {
  await db.deleteFrom("workflows").where("id", "=", id).execute();
  markChanged(db, workflowTopic(id));
}
