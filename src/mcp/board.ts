// The board's tools, for an MCP client.
import type { Scope } from "../app/scope.ts";
import type { TaskRecord } from "../store/board/tasks.ts";
import { startNext } from "../tasks/automation.ts";
import { boardTools as tools } from "../tasks/tools.ts";
import type { McpTool } from "./tool.ts";

export const boardTools: readonly McpTool[] = tools({ isOwn: false }).map(({ run, ...tool }) => ({
  ...tool,
  isConcurrent: true,
  run: (args, { scope, runtime }) => run(args, { runtime, onPendingStart: (task) => startHere(scope, task) }),
}));

/** With no server to do it, this process runs the task's agents and its subtasks', for as long as its client stays. */
async function startHere(scope: Scope, task: TaskRecord): Promise<void> {
  const started = !scope.signal.aborted && (await startNext(scope.runtime, task.id));
  if (!started) return;
  const following = scope.seeThrough(started.session, started.row).then(() => startHere(scope, task));
  scope.track(following).catch((error: Error) => scope.runtime.caller.notify(error.message));
}
