// The board's tools, for an MCP client.
import type { Scope } from "../app/scope.ts";
import { toFailure } from "../core/errors.ts";
import type { TaskRecord } from "../store/board/tasks.ts";
import { dueStarts } from "../tasks/automation.ts";
import type { Started } from "../tasks/start.ts";
import { boardTools as tools } from "../tasks/tools.ts";
import type { McpTool } from "./tool.ts";

export const boardTools: readonly McpTool[] = tools({ isOwn: false }).map(({ run, ...tool }) => ({
  ...tool,
  isConcurrent: true,
  run: (args, { scope, runtime }) => run(args, { runtime, onPendingStart: (task) => startHere(scope, task) }),
}));

/** With no server to do it, this process runs the task's agents and its subtasks', for as long as its client stays. */
async function startHere(scope: Scope, task: TaskRecord): Promise<void> {
  const { runtime } = scope;
  const starts = dueStarts(runtime, { taskId: task.id, isStopped: () => scope.signal.aborted });
  const report = (error: unknown) => runtime.caller.notify(toFailure(error).message);
  async function runAll(first: IteratorResult<Started>): Promise<void> {
    for (let next = first; !next.done; next = await starts.next())
      await runtime.runs.attach(next.value.session, next.value.row).result.catch(report);
  }
  // The tool's reply waits for the first start, and for no run.
  scope.track(runAll(await starts.next())).catch(report);
}
