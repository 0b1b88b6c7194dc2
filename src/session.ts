/// <reference lib="esnext.disposable" preserve="true" />
// The `offshoot/session` entry point, for those who bring their own model call, message store or sandboxes.
// All that is exported here is public, and is kept.
import type { StandardSchemaV1 } from "@standard-schema/spec";
import { checkAdapterTool, checkOptions, scopeBehind } from "./library/adapter/check.ts";
import type { OwnSandboxOps, OwnSandboxOptions } from "./library/adapter/own-sandboxes.ts";
import type { AgentSession, SessionOptions, ToolDefinition } from "./library/adapter/types.ts";
import type { Offshoot } from "./library/offshoot.ts";

export { OffshootError } from "./core/errors.ts";
export type { SandboxShutdown } from "./core/settings.ts";
export type { OwnSandboxOps, OwnSandboxOptions } from "./library/adapter/own-sandboxes.ts";
export { type AgentStateManager, createAgentStateManager } from "./library/adapter/state.ts";
export type * from "./library/adapter/types.ts";
export type { SandboxMode } from "./sessions/lifecycle/modes.ts";

/** Checks the options, and makes nothing yet. The loop is loaded here, so that importing this file does nothing. */
export async function createSession<Message>(options: SessionOptions<Message>): Promise<AgentSession<Message>> {
  checkOptions(options);
  const { runSession } = await import("./library/adapter/run.ts");
  return { runSession: (given) => runSession(options, given) };
}

/** Infers the handler's arguments from the schema. */
export function defineTool<Arguments extends StandardSchemaV1>(
  tool: ToolDefinition<Arguments>,
): ToolDefinition<Arguments> {
  checkAdapterTool(tool);
  return tool;
}

/** Offshoot's own sandboxes, as `sandboxOps`. Each is a checkout of `repo`, with checkpoints. */
export function sandboxOps(offshoot: Offshoot, options: OwnSandboxOptions): OwnSandboxOps {
  const scope = scopeBehind(offshoot);
  const load = async () => (await import("./library/adapter/own-sandboxes.ts")).ownSandboxOps(scope, options);
  return {
    createSandbox: async (given) => (await load()).createSandbox(given),
    destroySandbox: async (id) => (await load()).destroySandbox(id),
    pauseSandbox: async (id) => (await load()).pauseSandbox(id),
    snapshotSandbox: async (id) => (await load()).snapshotSandbox(id),
    forkSandbox: async (id) => (await load()).forkSandbox(id),
    path: async (id) => (await load()).path(id),
    getSession: async (id) => (await load()).getSession(id),
  };
}
