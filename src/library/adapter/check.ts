// Bad input is refused here, before a thread or a sandbox is made.
import { checkCallable, checkCount, checkUnique, ensure, isText } from "../../app/definitions/check.ts";
import { type Scope, scopeOf } from "../../app/scope.ts";
import { checkModeNames, isId } from "../../sessions/lifecycle/modes.ts";
import type { RunSessionOptions, SessionOptions, ToolDefinition } from "./types.ts";

export function scopeBehind(offshoot: object): Scope {
  const scope = scopeOf(offshoot);
  ensure(scope, "That is not an open Offshoot.", "Pass what `await open()` gave.");
  return scope;
}

/** The caller's own `runAgent` describes it to the model, so its schema need only validate. */
export function checkAdapterTool(tool: ToolDefinition): void {
  checkCallable(tool);
  const { name, schema } = tool;
  ensure(schema?.["~standard"], `The tool '${name}' has no Standard Schema.`, "Use one from Zod 3.24 or later.");
}

export function checkOptions<Message>(options: SessionOptions<Message>): void {
  ensure(isText(options?.agentName), "The session has no agentName.", "Give it one, such as 'support'.");
  const { tools = {}, skills = [], thread, sandbox, offshoot } = options;
  checkMethods("The session", options, ["runAgent", "buildContextMessage"]);
  checkCount("maxTurns", options.maxTurns, 0);
  if (offshoot !== undefined) scopeBehind(offshoot);

  ensure(Array.isArray(skills), "skills is not an array.", "Pass them as skills: [one, another].");
  for (const skill of skills)
    ensure(isText(skill?.name) && isText(skill.description), "A skill lacks a name or a description.", "Give it both.");
  for (const tool of Object.values(tools)) checkAdapterTool(tool);
  const toolNames = Object.values(tools).map(({ name }) => name);
  const skillNames = skills.map(({ name }) => name);
  checkUnique("The session has two tools", [...toolNames, ...(skills.length > 0 ? ["skill"] : [])]);
  checkUnique("The session has two skills", skillNames);

  checkModeNames(options);
  if (thread) {
    if (thread.mode !== "new" || thread.threadId !== undefined) checkThreadId(thread.mode, "threadId", thread.threadId);
    if (thread.mode === "fork" && thread.newThreadId !== undefined) {
      checkThreadId("fork", "newThreadId", thread.newThreadId);
      ensure(thread.newThreadId !== thread.threadId, "A fork cannot have its source's id.", "Choose another one.");
    }
  }
  if (sandbox) {
    const hasId = sandbox.mode === "new" || isText(sandbox.sandboxId);
    ensure(hasId, `sandbox.mode '${sandbox.mode}' needs a sandboxId.`, "Pass the one that an earlier run returned.");
  }
}

/** Whether the run has all that its modes will call for, its way out included. */
export function checkRun<Message>(options: SessionOptions<Message>, given: RunSessionOptions): void {
  const { thread, threadOps, appendSystemPrompt = true, sandbox, sandboxOps, sandboxShutdown = "destroy" } = options;
  const hint = "Pass { stateManager: createAgentStateManager({ initialState: { systemPrompt } }) }.";
  ensure(typeof given?.stateManager?.getSystemPrompt === "function", "runSession has no stateManager.", hint);

  const start = appendSystemPrompt ? "appendSystemMessage" : "initializeThread";
  const opening: string[] = { new: [start], continue: [], fork: ["forkThread"] }[thread?.mode ?? "new"];
  checkMethods("threadOps", threadOps, [...opening, "appendHumanMessage", "appendToolResult"]);
  ensure(
    !opening.includes("appendSystemMessage") || isText(given.stateManager.getSystemPrompt()),
    "No system prompt in state.",
    "Give initialState a systemPrompt, or set appendSystemPrompt to false.",
  );

  const mode = sandbox?.mode ?? (sandboxOps && "new");
  if (!mode || mode === "inherit") return;
  ensure(
    sandboxOps,
    `No sandboxOps provided — cannot ${mode === "new" ? "create" : mode} sandbox.`,
    "Pass sandboxOps, or leave sandbox out.",
  );
  checkMethods("sandboxOps", sandboxOps, [
    ...{ new: ["createSandbox"], continue: [], fork: ["forkSandbox"] }[mode],
    ...(sandboxShutdown === "keep" ? [] : [sandboxShutdown === "destroy" ? "destroySandbox" : "pauseSandbox"]),
  ]);
}

function checkMethods(what: string, holder: object | undefined, names: readonly string[]): void {
  for (const name of names)
    ensure(holder && typeof Reflect.get(holder, name) === "function", `${what} has no ${name}.`, "Pass that function.");
}

function checkThreadId(mode: string, field: string, id: unknown): void {
  const message = `thread.mode '${mode}' needs a ${field} of 1 to 200 characters.`;
  ensure(isText(id) && isId(id), message, "Pass the id of a thread.");
}
