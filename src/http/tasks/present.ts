import type { EngineRuntime } from "../../runs/engines/engine.ts";
import type { Comment } from "../../store/board/task-comments.ts";
import type { Workflow } from "../../store/board/workflows.ts";
import type { Place } from "../../tasks/review/places.ts";
import { type TaskView, viewTask } from "../../tasks/views.ts";
import { workflowAsYaml } from "../../tasks/workflows/definition.ts";
import { seconds, snake } from "../routing/snake.ts";
import { presentPullRequest } from "../sessions/present.ts";
import type * as wire from "./wire.ts";

export function presentTask({ step: _, stepId, agent, waitsFor, ...task }: TaskView): wire.Task {
  return {
    ...snake(task),
    workflow_step_id: stepId,
    agent_id: agent,
    repositories: task.repositories.map(snake),
    pull_requests: task.pullRequests.map(presentPullRequest),
    blocked: waitsFor.length > 0,
    created_at: seconds(task.createdAt),
    updated_at: seconds(task.updatedAt),
  };
}

export const presentTaskById = async (runtime: EngineRuntime, id: string): Promise<wire.Task> =>
  presentTask(await viewTask(runtime, id));

export const presentWorkflow = (workflow: Workflow): wire.Workflow => ({
  ...workflow,
  steps: workflow.steps.map(snake),
  yaml: workflowAsYaml(workflow),
});

export function presentPlace({ id, place }: Comment & { place: Place }): wire.CommentPlace {
  return { id, path: place.path, line: place.line, start_line: place.startLine, outdated: place.outdated };
}

export const presentComment = ({ anchor: _, promptId: _promptId, ...comment }: Comment): wire.Comment => ({
  ...snake(comment),
  sent_at: comment.sentAt && seconds(comment.sentAt),
  created_at: seconds(comment.createdAt),
});
