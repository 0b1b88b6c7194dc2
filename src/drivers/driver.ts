// A driver is what decides a session's next reply. Each decision that depends on it is an exhaustive `switch`, so
// a new kind of driver fails to compile wherever it needs one.
import type { AcpProgram, Agent, AgentSpec } from "../agents/agent.ts";
import { isAlive } from "../exec/processes/signals.ts";
import type { LoopRuntime } from "../loop/context.ts";
import { getRecording, type Recording } from "../store/conversation/recordings.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import type { Holder } from "../store/coordination/leases.ts";
import { claimResource, launcherResource, recorderResource } from "../store/coordination/resources.ts";
import type { WithStore } from "../store/store.ts";

/** A driver that the loop asks for each turn. The session's agent says which. */
export type AgentDriver =
  | { readonly kind: "model" }
  /** An outside agent, whose program is started for each turn. */
  | { readonly kind: "acp"; readonly program: AcpProgram }
  /** The calling program makes each reply itself, through `offshoot/session`. */
  | { readonly kind: "caller"; readonly reply: NonNullable<Agent["reply"]> };

/** A driver that runs by itself and brings its calls to us. It has the session for as long as its process lives. */
export type AttachedDriver =
  | { readonly kind: "mcp"; readonly server: Holder }
  /** An outside agent in its own terminal. Only one that Offshoot has started can be started again. */
  | {
      readonly kind: "terminal";
      readonly agent: Recording["agent"];
      readonly pid: number | undefined;
      readonly canRestart: boolean;
    };

export type TerminalDriver = Extract<AttachedDriver, { kind: "terminal" }>;

export type Driver = AgentDriver | AttachedDriver;

/** What drives the session now. An attached driver takes the place of the agent's. */
export async function driverOf(
  runtime: Pick<LoopRuntime, "agents" | "store">,
  { id, sandboxId, settings }: SessionRecord,
): Promise<Driver> {
  const server = sandboxId && (await runtime.store.leases.holderOf(claimResource(sandboxId)));
  if (server) return { kind: "mcp", server };
  return (await terminalOf(runtime, id)) ?? agentDriverOf(runtime, settings.agent);
}

/** The agent in whose own terminal the session is open, if any. */
export async function terminalOf(
  { store: { db, leases } }: WithStore,
  sessionId: string,
): Promise<TerminalDriver | undefined> {
  const recording = await getRecording(db, sessionId);
  if (!recording) return undefined;
  const { agent, open } = recording;
  const launcher = await leases.holderOf(launcherResource(sessionId));
  const recorder = launcher ?? (open && (await leases.holderOf(recorderResource(sessionId))));
  // The user's own agent keeps the session if its recorder dies, since its next hook starts another.
  if (!recorder && !(open && open.mark === undefined && (await isAlive(open.process)))) return undefined;
  return { kind: "terminal", agent, pid: open?.process?.pid ?? recorder?.pid, canRestart: launcher !== undefined };
}

/** As `terminalOf`, but also an agent that has outlived the `offshoot` which started it. A new run would end that one. */
export async function liveTerminalOf(runtime: WithStore, sessionId: string): Promise<TerminalDriver | undefined> {
  const attached = await terminalOf(runtime, sessionId);
  if (attached) return attached;
  const { agent, open } = (await getRecording(runtime.store.db, sessionId)) ?? {};
  if (!agent || !open?.process || !(await isAlive(open.process))) return undefined;
  return { kind: "terminal", agent, pid: open.process.pid, canRestart: false };
}

/**
 * What takes the turns of a run with this agent. A run that has started asks this and not `driverOf`, because an MCP
 * server holds its claim for a moment before it finds that the session is busy.
 */
export function agentDriverOf({ agents }: Pick<LoopRuntime, "agents">, { name, inCode, acp }: AgentSpec): AgentDriver {
  if (acp) return { kind: "acp", program: acp };
  const reply = inCode && agents.get(name)?.reply;
  return reply ? { kind: "caller", reply } : { kind: "model" };
}

/** Whether another program has the session, so that no run of ours can start on it and no worker can take it. */
export function isAttached(driver: Driver): driver is AttachedDriver {
  switch (driver.kind) {
    case "mcp":
    case "terminal":
      return true;
    case "model":
    case "acp":
    case "caller":
      return false;
  }
}

/** Whether the driver is an outside agent with its own model, which Offshoot can neither choose nor call. */
export function hasOwnModel(driver: AgentDriver): boolean {
  switch (driver.kind) {
    case "acp":
      return true;
    case "model":
    case "caller":
      return false;
  }
}
