// What the loop is given by the layers above it, and what it gives to each of its steps.
import type { Agent } from "../agents/agent.ts";
import type { Entry, ToolResultBody } from "../core/entries.ts";
import { type ErrorCode, toFailure } from "../core/errors.ts";
import type { OpenCall } from "../core/fold.ts";
import type { InboxRow, PromptInput } from "../core/inbox.ts";
import type { Model, ModelRequest } from "../models/model.ts";
import type { SandboxAccess } from "../sandbox/access.ts";
import type { Sandbox } from "../sandbox/checkpoints/sandbox.ts";
import type { SandboxRuntime } from "../sandbox/system/runtime.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import type { Lease } from "../store/coordination/leases.ts";
import type { Tool } from "../tools/tool.ts";
import type { RunTracer } from "../tracing/run-tracer.ts";
import type { GivenModels } from "./config/given-models.ts";
import type { StepEvent } from "./events.ts";
import type { Journal, NewEntry } from "./journal.ts";
import type { Extensions, ExtensionTarget, Listeners } from "./listeners/listeners.ts";
import { extensionTargetOf } from "./listeners/listeners.ts";
import type { EventAt, PointName } from "./listeners/points.ts";
import type { UnfinishedReplies } from "./unfinished-replies.ts";

/** What the loop needs from the process that it runs in. app/open-runtime.ts puts it together. */
export interface LoopRuntime extends SandboxRuntime {
  /** The agents that are defined in code, by name. */
  readonly agents: ReadonlyMap<string, Agent>;
  readonly models: GivenModels;
  /** While `mayAskEarly` says so, a driver may start the next turn during a checkpoint. */
  openDriver(options: { mayAskEarly: () => boolean }): Promise<DriverPort>;
  /** Rejects if an extension fails to load. */
  extensionsOf(target: ExtensionTarget): Promise<Extensions>;
  /** The tools through which the session in `parent` uses its agent's subagents. */
  subagentTools(parent: Journal, agent: Agent): Promise<Tool[]>;
  /** Called when the parent's run has ended. Stops its subagents, and frees the folders that were kept until now. */
  closeSubagents(parent: SessionRecord): Promise<void>;
  /** The board's tools, if the session is a task's. */
  boardTools(sessionId: string): Promise<Tool[]>;
  /** What the `blame` tool answers for a file of the session's. */
  blame(session: SessionRecord, ...asked: Parameters<SandboxAccess["blame"]>): Promise<string>;
}

export async function extensionsFor(runtime: LoopRuntime, session: SessionRecord): Promise<Extensions> {
  return runtime.extensionsOf(await extensionTargetOf(runtime.store.db, session));
}

/** All that the loop knows of what drives a session. Each lease holder opens one. drivers/port.ts implements it. */
export interface DriverPort extends Disposable {
  /** Stores what an agent did in its own terminal before its recorder was killed. Call it before the thread is read. */
  catchUp(runtime: LoopRuntime, sessionId: string, lease: Lease): Promise<void>;
  /** Stores the prompt as a message, if the driver is one that the loop cannot start. Returns whether it did. */
  leaveMessage(context: StepContext, row: InboxRow<PromptInput>): Promise<boolean>;
  /** Appends the run's next reply. A driver that runs its own calls appends their results too. */
  takeTurn(context: StepContext): Promise<void>;
  /** The agent whose tools run the call, and the arguments as JSON. Undefined if the call is not the loop's to run. */
  resolveCall(context: StepContext, open: OpenCall): Promise<{ agent: Agent; input: string } | undefined>;
  /** Called as a slow checkpoint starts. What it returns is disposed of once `result` has committed, or failed to. */
  duringCheckpoint(context: StepContext, sandbox: Sandbox, result: ToolResultBody): Disposable | undefined;
  /** Drops a turn that was started during a checkpoint, since the next step is something else. */
  discardEarlyTurn(context: StepContext): Promise<void>;
}

/** What one step of the loop is given. */
export interface StepContext {
  readonly runtime: LoopRuntime;
  readonly journal: Journal;
  readonly driver: DriverPort;
  /** Aborted when a stop reaches the inbox. */
  readonly signal: AbortSignal;
  /** Sends an event to whoever watches the run. */
  readonly publish: (event: StepEvent) => void;
  readonly unfinished: UnfinishedReplies;
  readonly tracer: RunTracer;
  /** The agent's hooks and the session's extensions. */
  readonly listeners: Listeners;
  /** Calls the listeners that only observe, after any events that are still queued for them. */
  emit<Name extends PointName>(name: Name, event: EventAt<Name>): Promise<void>;
  /** Loads the run's agent and model at first use, so that a stop needs no key. */
  config(): Promise<RunConfig>;
  /** The step waits for a person and keeps its process, until the result is disposed of. */
  onWaiting?(question: Entry): Disposable;
}

/**
 * What a run works with. It stays the same for the whole run, which keeps the provider's cache warm, unless an MCP
 * server changes its tools. Disposing of it ends those servers.
 */
export interface RunConfig extends AsyncDisposable {
  /** The agent, with all the tools that it has in this run. */
  readonly agent: Agent;
  readonly request: Omit<ModelRequest, "entries" | "signal" | "onEvent">;
  /** The agent and its tools as they are now, if an MCP server has changed those since the last call. */
  changedTools(signal: AbortSignal): Promise<{ agent: Agent; tools: ModelRequest["tools"] } | undefined>;
  /** The notes that give the model the instructions of the folders that `entries` have come to touch. */
  instructionNotes(entries: readonly Entry[]): Promise<NewEntry[]>;
  /** Finds the model at first use, since not every driver calls one. */
  model(): Promise<Model>;
}

const unrecordable: ReadonlySet<ErrorCode> = new Set(["disk_full", "lease_lost", "store_failed", "agent_unavailable"]);

/** After such an error nothing more can be committed. The run is left open, as after a crash, and can be resumed. */
export const isUnrecordable = (error: unknown): boolean => unrecordable.has(toFailure(error).code);
